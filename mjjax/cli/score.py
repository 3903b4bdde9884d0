"""The commands that score hands."""

import dataclasses
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from tyro.conf import Positional

from ..core.errors import InputError
from .output import name_devices


@dataclasses.dataclass(frozen=True)
class ScoreMcr:
    """Count the fan of an MCR hand, or of a file of hands."""

    hand: Positional[tuple[str, ...]] = ()
    """Such as "[chow W2] T234 B34 W678 F33 + B5": melds, the hand, then the winning tile."""
    jsonl: Path | None = None
    """A JSON object a line, with hand, win, melds, and the options below."""
    self_drawn: bool = False
    fourth_tile: bool = False
    """The other three copies of the winning tile are face up."""
    kong: bool = False
    """The tile is a replacement if self-drawn, otherwise a robbed kong."""
    last_tile: bool = False
    seat_wind: int = 0
    """0 to 3, East to North."""
    prevalent_wind: int = 0

    def run(self) -> int:
        from ..mcr.hands import WORTH_COMPILING, parse_hand, score_hands, written_fields

        hands = _read(self, written_fields, parse_hand)
        if len(hands) >= WORTH_COMPILING:
            from ..core.startup import use_machine

            use_machine()
            name_devices()
        return _print(score_hands(hands))


@dataclasses.dataclass(frozen=True)
class ScoreHangzhou:
    """Count the fan of a Hangzhou hand, or of a file of hands."""

    hand: Positional[tuple[str, ...]] = ()
    """Such as "123456789m123p5z + 5p": the concealed tiles, then the draw. 5z is the wild."""
    jsonl: Path | None = None
    """A JSON object a line, with hand, draw, rules, and the options below."""
    melds: int = 0
    chain: int = 0
    """Kongs and piao since the last ordinary discard."""
    piao: int = 0

    def run(self) -> int:
        from ..hangzhou.hands import parse_hand, score_hands

        return _print(score_hands(_read(self, lambda text: {"hand": text}, parse_hand)))


def _read(
    command: ScoreMcr | ScoreHangzhou,
    written_fields: Callable[[str], dict[str, Any]],
    parse_hand: Callable[[Any], Any],
) -> list[Any]:
    options = {
        n: value for n, value in vars(command).items() if value and n not in ("hand", "jsonl")
    }
    file = command.jsonl
    if bool(command.hand) == bool(file) or (file and options):
        raise InputError("give either a hand with its options, or --jsonl FILE")
    hands = []
    for place, given in _values(file) if file else [("", " ".join(command.hand))]:
        try:
            hands.append(parse_hand(given if file else written_fields(given) | options))
        except ValueError as error:
            raise InputError(f"{place}{error}") from error
    if not hands:
        raise InputError(f"{file}: the file is empty")
    return hands


def _print(results: Iterable[dict[str, Any]]) -> int:
    sys.stdout.writelines(json.dumps(result) + "\n" for result in results)
    return 0


def _values(file: Path) -> Iterator[tuple[str, Any]]:
    """Each JSON value, or each entry of an array, after its file and line."""
    from ..core.archives import sources
    from ..core.files import reading
    from ..core.json_values import Broken, json_values

    for source in sources([file]):
        with reading(source.name, "hands"):
            found = list(json_values(source.lines()))
        for line, value in found:
            place = f"{source.name}:{line}: "
            if isinstance(value, Broken):
                raise InputError(place + value.cause)
            if isinstance(value, list):
                yield from ((f"{place}hand {n}: ", each) for n, each in enumerate(value, 1))
            else:
                yield place, value
