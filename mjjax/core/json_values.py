"""Finds the JSON values in a text that may hold several, with damage between them."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .archives import LONGEST_LINE

_BLANK = re.compile(r"[\s\ufeff]*")  # joined files keep their byte-order marks
_NEXT_START = re.compile(r"\n(?=\ufeff?[\[{])")


class Broken(NamedTuple):
    cause: str


def _number(text: str) -> float:
    """Tools that re-save JSON often write 8 as 8.0."""
    return int(value) if (value := float(text)).is_integer() else value


def json_values(lines: Iterable[str]) -> Iterator[tuple[int, Any]]:
    """Each value, or `Broken`, after its line number.

    After damage, reading goes on at the next line that starts with a bracket.
    """
    lines, decoder = iter(lines), json.JSONDecoder(parse_float=_number)
    text, place, line, more, skipping = "", 0, 1, True, False
    while more or place < len(text):
        if more and len(text) - place < LONGEST_LINE:  # keep the longest value allowed in hand
            pieces, length = [text[place:]], 0
            while length < 2 * LONGEST_LINE and (more := bool(piece := next(lines, ""))):
                pieces.append(piece)
                length += len(piece)
            text, place = "".join(pieces), 0
        if skipping:
            found = _NEXT_START.search(text, place)
            end, skipping = (found.end(), False) if found else (len(text) - more, True)
        elif (blank := _BLANK.match(text, place)) and blank.end() > place:
            end = blank.end()
        elif place < len(text) and text[place] not in "[{":
            yield line, Broken(f"expected JSON, not {text[place : place + 20]!r}")
            end, skipping = place, True
        elif place < len(text):
            try:
                value, end = decoder.raw_decode(text, place)
            except (ValueError, RecursionError) as error:
                problem = getattr(error, "msg", "too deep or too long")
                within = text.count("\n", place, getattr(error, "pos", place))
                where = f", by line {line + within}" if within else ""
                value, end, skipping = (
                    Broken(f"broken or cut-off JSON ({problem}{where})"),
                    place,
                    True,
                )
            yield line, value
        else:
            return
        line, place = line + text.count("\n", place, end), end
