"""Progress on standard error and tables on standard output. Users' text is never markup."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from ..core.progress import Progress

if TYPE_CHECKING:
    from ..arena.summary import Standing, Summary

_SECONDS_A_LINE = 30


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


@cache
def name_devices() -> None:
    """Once, and only when work begins, so that a mistake's message stands alone."""
    from ..core.devices import describe

    note(f"devices: {describe()}")


@contextmanager
def progress(label: str) -> Iterator[Progress]:
    """Shows a bar, and yields the function that sets it. A log gets a line now and then instead."""
    from rich import progress as bars
    from rich.console import Console

    console, logged = Console(stderr=True), time.monotonic()
    columns = bars.MofNCompleteColumn(), bars.TimeElapsedColumn(), bars.TimeRemainingColumn()
    bar = bars.Progress(
        f"{label:<16}", bars.BarColumn(), *columns, console=console, redirect_stdout=False
    )

    def show(done: int, total: int | None) -> None:
        nonlocal logged
        if not bar.tasks:
            name_devices()
            bar.add_task(label, total=total, completed=done)
            bar.start()
        bar.update(bar.task_ids[0], completed=done)
        if not console.is_terminal and time.monotonic() > logged + _SECONDS_A_LINE:
            console.print(bar.get_renderable())
            logged = time.monotonic()

    try:
        yield show
    finally:
        if bar.tasks:
            bar.stop()


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    width = None if sys.stdout.isatty() else 1000  # a file gets whole lines
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


def print_summary(summary: "Summary") -> None:
    columns: dict[str, Callable[[Standing], str]] = {
        "score": lambda s: f"{s.score:+.3f}",
        "95% interval": lambda s: "{:+.3f} to {:+.3f}".format(*s.ci95) if s.ci95 else "",
        "pooled": lambda s: f"{s.pooled_score:+.3f}" * (len(summary.weights) > 1),
        "points": lambda s: f"{s.points:.2f}" if s.points else "",
        "wins": lambda s: f"{s.win_rate:.1%}",
        "seat-games": lambda s: f"{s.seat_games:,}",
        "faults": lambda s: f"{s.faults:,}" * (s.faults > 0),
        "same as": lambda s: s.same_as or "",
    }
    shown = {h: cell for h, cell in columns.items() if any(map(cell, summary.players.values()))}
    rows = [(name, *(cell(s) for cell in shown.values())) for name, s in summary.players.items()]
    print_table(("player", *shown), rows)
    print(printable(summary.verdict))
