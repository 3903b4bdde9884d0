"""Scoring hands that are written out, as `mjjax score` takes them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..core.backend import Array, map_tree
from ..core.errors import check_hand_fields
from ..core.tiles import COPIES, one, packed
from . import shapes
from .notation import TILE_NAMES, parse_tiles
from .rules import legal_wins
from .switches import PRESETS, Switches

_MOST = {"melds": 4, "chain": 8, "piao": 4}
_FIELDS = {"hand", "draw", "rules", *_MOST}
_IGNORED = {"win", "baotou", "fan", "detail", "guide", "date", "repo", "path", "id"}


class Hand(NamedTuple):
    waiting: Array  # [4] packed
    draw: Array
    melds: Array
    chain: Array
    piao: Array
    switches: Switches


def parse_hand(fields: dict[str, Any]) -> Hand:
    """Reads `hand`, `draw`, `melds`, `chain`, `piao` and `rules`; without `draw`, the last tile."""
    check_hand_fields(fields, _FIELDS, _IGNORED, "123456789m1235p")
    for name, most in _MOST.items():
        if fields.get(name, 0) not in range(most + 1):
            raise ValueError(f"{name} must be a count from 0 to {most}")
    melds, chain, piao = (np.int32(fields.get(name, 0)) for name in _MOST)
    tiles = parse_tiles(
        re.sub(r"\+(?=\s*\w\w\s*$)", "", fields["hand"]) + str(fields.get("draw") or "")
    )
    if len(tiles) + 3 * melds != 14:
        raise ValueError(f"{len(tiles)} tiles and {melds} melds do not make a hand of 14")
    ((commonest, copies),) = Counter(tiles).most_common(1)
    if copies > COPIES:
        raise ValueError(f"there are {copies} of {TILE_NAMES[commonest]}")
    if not isinstance(rules := fields.get("rules") or {}, Mapping):
        raise ValueError('"rules" must be an object such as {"baotou_per_shape": true}')
    switches = PRESETS["report"].changed(rules)
    return Hand(packed(tiles[:-1]), np.int32(tiles[-1]), melds, chain, piao, switches)


def score_hands(hands: Iterable[Hand]) -> Iterator[dict[str, Any]]:
    """Each hand's `fan`, zero if it is incomplete, and whether it is a `win` and `baotou`."""
    waiting, draw, melds, chain, piao, switches = map_tree(lambda *rows: np.array(rows), *hands)
    found = shapes.wins(waiting.T, melds == 0, switches.baotou_per_shape)
    found = legal_wins(found, waiting.T, chain, piao, np.False_, switches)
    for fan, baotou in zip(shapes.fan_total(found, one(draw).T)[1].tolist(), found.baotou.tolist()):
        yield {"fan": fan, "win": fan > 0, "baotou": baotou}
