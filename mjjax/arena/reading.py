"""Finds the recorded games in files. What a file holds tells its format and its game."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

from ..core.archives import Source, sources
from ..core.errors import InputError
from ..core.files import DAMAGE
from ..core.json_values import Broken, json_values
from ..core.record import Record, Unreadable
from ..games import GAMES
from ..hangzhou.switches import parse_switches

_OPENING = re.compile(r"[\s\ufeff]*([\[{]|match\b)", re.IGNORECASE)
_LINES_TO_TELL = 100
_FOREIGN = "the JSON is not a Mahjong log of a known form"


def read_games(paths: Iterable[Path], rules: Sequence[str] = ()) -> Iterator[Record | Unreadable]:
    """Every game in the files, folders and archives; what cannot be read is reported in its place.

    `rules` are Hangzhou's presets and switches, for logs that do not state their own.
    """
    parse_switches(rules)
    paths, found = list(paths), False
    for source in sources(paths):
        found = True
        yield from _folded(_read_source(source, rules))
    if not found:
        raise InputError(f"{', '.join(map(str, paths))}: no record files inside")


def _read_source(source: Source, rules: Sequence[str]) -> Iterator[Record | Unreadable]:
    count = 0

    def counted(lines: Iterable[str]) -> Iterator[str]:
        nonlocal count
        for count, line in enumerate(lines, 1):  # noqa: B007
            yield line

    try:
        lines = counted(source.lines())
        head = list(islice(lines, 1))
        while (
            head
            and not _OPENING.match(head[-1])
            and count < _LINES_TO_TELL
            and (more := next(lines, ""))
        ):
            head.append(more)
        if not "".join(head).strip() and count < _LINES_TO_TELL:
            raise InputError("the file is empty")
        opening = _OPENING.match(head[-1])
        if opening and opening[1] in "[{":
            for line, value in json_values(chain(head, lines)):
                yield from _read_json(source.name, line, value, rules)
        else:
            (read_text,) = (game.read_text for game in GAMES.values() if game.read_text)
            yield from read_text(source.name, chain(head, lines))
    except (InputError, *DAMAGE) as error:
        yield Unreadable(source.name, "", count + 1, f"cannot read on: {error}")


def _folded(found: Iterator[Record | Unreadable]) -> Iterator[Record | Unreadable]:
    """A wrong file gets one line. Beside real logs, each foreign entry is a game that was lost."""
    unread: list[Unreadable] = []
    for each in found:
        if not isinstance(each, Unreadable):
            yield from chain(unread, [each], found)
            return
        unread.append(each)
    for cause, run in groupby(unread, lambda each: each.cause):
        yield from islice(run, 1 if cause == _FOREIGN else None)


def _read_json(file: str, line: int, value: Any, rules: Sequence[str]) -> list[Record | Unreadable]:
    if isinstance(value, Broken):
        return [Unreadable(file, "", line, value.cause)]

    def games_in(log: Any) -> list[Record | Unreadable]:
        found = [
            record for game in GAMES.values() for record in game.read_json(log, file, line, rules)
        ]
        return found or [Unreadable(file, "", line, _FOREIGN)]

    # A Botzone log is a list too, but of the judge's outputs.
    entries = value if isinstance(value, list) else []
    is_collection = entries and not any(isinstance(e, dict) and "output" in e for e in entries)
    return [record for log in (value if is_collection else [value]) for record in games_in(log)]
