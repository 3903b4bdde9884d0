"""Scoring hands that are written out, as `mjjax score` takes them."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from ..core import moves
from ..core.errors import check_hand_fields
from ..core.tiles import COPIES, EAST, NO_TILE, RANKS, packed
from .fan import Win, fan_counts
from .fan_list import FANS
from .notation import TILE_NAMES, parse_tile, parse_tiles

_MELDS = {
    "chow": (moves.CHOW, (-1, 0, 1)),
    "pung": (moves.PUNG, (0,) * 3),
    "kong": (moves.EXPOSED_KONG, (0,) * 4),
    "concealed-kong": (moves.CONCEALED_KONG, (0,) * 4),
}
_BRACKETS = re.compile(r"\[([^\[\]]*)\]")
_FLAGS = ("self_drawn", "fourth_tile", "kong", "last_tile")
_WINDS = ("seat_wind", "prevalent_wind")
_FIELDS = {"hand", "win", "melds", *_FLAGS, *_WINDS}
_IGNORED = {"fan", "fans", "id"}
_VALUES = np.array([fan.value for fan in FANS])
_BATCH = 4096
WORTH_COMPILING = 2048  # numpy scores this many in about the time that JAX takes to start


def written_fields(text: str) -> dict[str, Any]:
    """The fields of a hand written as "[chow W2] T234 B34 W678 F33 + B5"."""
    if not re.fullmatch(r"[^+]*(\+\s*\w\w\s*)?", text):
        raise ValueError("only the winning tile may follow the +")
    melds = [meld.replace("concealed ", "concealed-") for meld in _BRACKETS.findall(text)]
    return {"melds": melds, "hand": _BRACKETS.sub(" ", text).replace("+", " ")}


def parse_hand(fields: dict[str, Any]) -> Win:
    """Reads `hand`, `win`, `melds`, the flags and the winds; without `win`, the last tile wins."""
    check_hand_fields(fields, _FIELDS, _IGNORED, "W1 W2 W3 ...")
    held = parse_tiles(fields["hand"])
    if fields.get("win") is not None:
        held.append(parse_tile(str(fields["win"]).strip()))
    written = fields.get("melds") or []
    if not isinstance(written, list | tuple):
        raise ValueError('"melds" must be a list such as ["chow B6", "pung F1"]')
    melds = [_parse_meld(str(meld)) for meld in written]
    if len(held) + 3 * len(melds) != 14:
        raise ValueError(f"{len(held)} tiles and {len(melds)} melds do not make a hand of 14")
    copies = np.bincount(held + [tile for *_, tiles in melds for tile in tiles])
    if copies.max() > COPIES:
        raise ValueError(f"there are {copies.max()} of {TILE_NAMES[copies.argmax()]}")
    flags, winds = [fields.get(name, False) for name in _FLAGS], [fields.get(n, 0) for n in _WINDS]
    if any(flag not in (True, False) for flag in flags) or any(w not in range(4) for w in winds):
        raise ValueError("flags must be true or false, and winds 0 to 3")
    kinds, tiles, _ = zip(*melds, *[(moves.NO_MELD, NO_TILE, [])] * (4 - len(melds)), strict=True)
    return Win(
        packed(held[:-1]),
        np.int32(held[-1]),
        np.array(kinds, np.int8),
        np.array(tiles, np.int8),
        *map(np.bool_, flags),
        *map(np.int32, winds),
    )


def _parse_meld(text: str) -> tuple[int, int, list[int]]:
    """Its kind, the tile that names it, and all its tiles."""
    words = text.lower().split()
    if len(words) != 2 or words[0] not in _MELDS:
        raise ValueError(f"{text!r} is not a meld; write one of {', '.join(_MELDS)} and a tile")
    (kind, steps), tile = _MELDS[words[0]], parse_tile(words[1])
    if kind == moves.CHOW and (tile >= EAST or tile % RANKS in (0, RANKS - 1)):
        raise ValueError(f"{text!r} is not a chow; name one by its middle tile")
    return kind, tile, [tile + step for step in steps]


def score_hands(hands: Iterable[Win]) -> Iterator[dict[str, Any]]:
    """Each hand's `fan`, zero if incomplete, and its `fans` by Chinese and by English name."""
    hands, compiled = iter(hands), False
    while batch := list(islice(hands, _BATCH)):
        compiled = compiled or len(batch) >= WORTH_COMPILING
        if compiled:
            padded = batch + batch[:1] * (_BATCH - len(batch))
            counts = np.asarray(_compiled()(Win(*map(np.array, zip(*padded, strict=True)))))
        else:
            counts = np.stack([fan_counts(hand) for hand in batch])
        for row, total in zip(counts[: len(batch)], (counts @ _VALUES).tolist(), strict=False):
            earned = [(FANS[index], int(row[index])) for index in row.nonzero()[0].tolist()]
            yield {
                "fan": total,
                "fans": {fan.chinese: count for fan, count in earned},
                "names": {fan.name: count for fan, count in earned},
            }


@cache
def _compiled() -> Any:
    import jax

    return jax.jit(jax.vmap(fan_counts))
