"""The files that grow as a tournament's groups end. A group counts once its line is whole."""

import json
import os
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.tiles import SEATS
from ..core.trees import stack
from .ledger import STORED_TALLY_KEYS, Groups, Ledger

_LINES_AT_ONCE = 4096
_SHAPES = [(), (SEATS,), (SEATS, SEATS), (len(STORED_TALLY_KEYS), SEATS)]


class Journal:
    def __init__(self, folder: Path) -> None:
        self.groups, self.records = folder / "groups.jsonl", folder / "records" / "games.jsonl"

    def restore(self, ledger: Ledger) -> None:
        """Enters the groups on file, and cuts off whatever a killed run left after them."""
        self.groups.touch()
        whole, recorded = 0, 0  # bytes
        with self.groups.open("rb") as stream:
            lines = ((n, line) for n, line in enumerate(stream, 1) if line.endswith(b"\n"))
            while batch := list(islice(lines, _LINES_AT_ONCE)):
                whole += sum(len(line) for _, line in batch)
                if parsed := [self._parse(n, line) for n, line in batch if line.strip()]:
                    groups, ends = stack(parsed)
                    recorded = max(recorded, int(np.max(ends)))
                    try:
                        ledger.add_groups(groups)
                    except ValueError as error:
                        raise self._damaged("", str(error)) from error
        os.truncate(self.groups, whole)
        if not ledger.done.all():
            present = self.records.stat().st_size if self.records.exists() else 0
            if present < recorded:
                raise InputError(f"{self.records} has lost games; choose another --out")
            if present:
                os.truncate(self.records, recorded)

    def append(self, groups: Groups, records: Mapping[int, Sequence[str]]) -> None:
        """Writes the groups' lines, after their games if `records` has them."""
        entries = [
            {"group": group, "lineup": lineup, "seats": seats} | dict(zip(STORED_TALLY_KEYS, tally))
            for group, lineup, seats, tally in zip(*(field.tolist() for field in groups))
        ]
        if records:
            self.records.parent.mkdir(exist_ok=True)
            with self.records.open("ab") as stream:
                for entry in entries:
                    stream.write("".join(f"{line}\n" for line in records[entry["group"]]).encode())
                    entry["records_end"] = stream.tell()
        with self.groups.open("a", encoding="utf-8", newline="") as stream:
            stream.writelines(json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries)

    def _parse(self, number: int, line: bytes) -> tuple[Groups, int]:
        """A line's group, and how long the records were once its games were in them."""
        try:
            entry = json.loads(line)
            tally = [entry[name] for name in STORED_TALLY_KEYS]
            fields = entry["group"], entry["lineup"], entry["seats"], tally
            group = Groups(*(np.array(field, np.int32) for field in fields))
            if [field.shape for field in group] != _SHAPES:
                raise ValueError("a list has the wrong length")
            return group, int(entry.get("records_end", 0))
        except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
            raise self._damaged(f":{number}", f"not a group's line ({error!s:.100})") from error

    def _damaged(self, place: str, cause: str) -> InputError:
        # With records, playing a group again would leave its games there twice.
        remedy = "choose another --out" if self.records.exists() else "delete its line to replay it"
        return InputError(f"{self.groups}{place}: {cause}; {remedy}")
