"""A run's metrics, as JSON lines, as TensorBoard events and as a plot."""

import json
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from matplotlib.figure import Figure
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.summary import scalar

from ..core.files import replacing, write_text

Entry = Mapping[str, float]


class Metrics:
    """All three are written anew from the entries, so none keeps a step that was later redone."""

    def __init__(self, folder: Path, up_to_step: int) -> None:
        self._folder, self._file = folder, folder / "metrics.jsonl"
        kept = up_to_step and self._file.exists()
        lines = self._file.read_text(encoding="utf-8").splitlines() if kept else []
        entries = map(json.loads, filter(str.strip, lines))
        self.entries: list[Entry] = [entry for entry in entries if entry["step"] <= up_to_step]

    def is_best(self, entry: Entry, name: str) -> bool:
        return all(entry[name] >= earlier[name] for earlier in self.entries)

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        write_text(self._file, "".join(json.dumps(entry) + "\n" for entry in self.entries))
        self._write_events()
        self._plot()

    def _write_events(self) -> None:
        folder = self._folder / "tensorboard"
        folder.mkdir(exist_ok=True)
        for stale in folder.glob("events.out.tfevents.*"):
            stale.unlink()
        with closing(EventsWriter(str(folder / "events"))) as writer:
            for entry in self.entries:
                for name in entry.keys() - {"step"}:
                    writer.write_event(Event(step=entry["step"], summary=scalar(name, entry[name])))

    def _plot(self) -> None:
        """A panel for the losses, and one for each other family of names."""
        panels: dict[str, list[str]] = {}
        for name in dict.fromkeys(
            name for entry in self.entries for name in entry if name != "step"
        ):
            family = "loss" if name.endswith("loss") else name.partition("/")[0]
            panels.setdefault(family, []).append(name)
        figure = Figure((4 * len(panels), 3.6))
        figure.subplots_adjust(left=0.05, right=0.99, bottom=0.15, wspace=0.22)
        for axes, family in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels):
            for name in panels[family]:
                points = [(entry["step"], entry[name]) for entry in self.entries if name in entry]
                axes.plot(*zip(*points), ".-", label=name.rpartition("/")[2])
            axes.set(title=family.replace("_", " "), xlabel="step")
            axes.legend(fontsize="small")
        with replacing(self._folder / "curves.png") as scratch:
            figure.savefig(scratch, format="png")
