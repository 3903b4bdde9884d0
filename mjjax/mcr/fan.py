"""Counting fan as Botzone's judge does: every reading of a hand is scored and the best one counts.

The readings are an array axis: up to four as sets and a pair, and one for the forms without sets.
A Knitted Straight is read as the set and pair that remain once its nine tiles are put aside.
"""

from __future__ import annotations

from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from ..core.backend import Array, lookup, namespace, traced_once
from ..core.moves import CONCEALED_KONG, NO_MELD, is_kong, is_open, meld_sets, melded
from ..core.tiles import HONOURS, ONES, RUN, at_least, count_of, digit_sum, one, size
from . import patterns, shapes
from .fan_list import FANS
from .shapes import HONOUR_TILES, KNITTED, MOST_READINGS, ORPHANS, Readings

MINIMUM_FAN = 8
_NINE_GATES = 0o311111113
_SHIFTED_PAIRS = np.array([0o002222222, 0o022222220, 0o222222200], np.int32)
_HAS_SETS = np.arange(MOST_READINGS + 1) < MOST_READINGS  # by reading
_WITH_SETS = _HAS_SETS.astype(np.int32)  # as flags, wide batches crash the compiler of JAX 0.12


class Win(NamedTuple):
    """A hand with the tile that may complete it. Scalars, where no shape is given."""

    hand: Array  # [4] packed concealed tiles, without `tile`
    tile: Array
    meld_kinds: Array  # [4]
    meld_tiles: Array  # [4]
    self_drawn: Array
    fourth_tile: Array  # the other three copies are face up
    kong: Array  # a replacement if self-drawn, otherwise a robbed kong
    last_tile: Array
    seat_wind: Array
    prevalent_wind: Array


@traced_once
def total_fan(win: Win) -> Array:
    """The hand's fan, even if under eight; zero if it is incomplete."""
    return _score(win)[0].max()


def fan_counts(win: Win) -> Array:
    """How often the best reading earns each fan: int32, in the order of `FANS`."""
    totals, counts = _score(win)
    xp = namespace(totals)
    by_reading = xp.stack([xp.broadcast_to(count, totals.shape) for count in counts], 1)
    return lookup(by_reading.astype(np.int32), totals.argmax()) * (totals.max() > 0)


def _score(win: Win) -> tuple[Array, list[Array]]:
    """Each reading's total [readings] and, fan by fan, its counts."""
    xp = namespace(win.hand)
    concealed = win.hand + one(win.tile)
    tiles = concealed + melded(win.meld_kinds, win.meld_tiles)
    knit = (KNITTED * (at_least(concealed, 1) & KNITTED == KNITTED).all(1)[:, None]).max(0)
    knitted = knit[0] != 0

    splits, readings = shapes.read(concealed - knit)
    splits &= size(readings.pair[:, 0]) == 1
    readings = Readings(*(xp.pad(part, ((0, 0), (0, 1)), mode="constant") for part in readings))
    forms = _setless_forms(concealed)
    with_sets = _set_fans(win, readings, knit)
    found = {
        **patterns.tile_fans(tiles),
        **_circumstances(win, tiles - concealed),
        **{name: count * _WITH_SETS for name, count in with_sets.items()},
        **{name: count * (1 - _WITH_SETS) for name, count in forms.items()},
        "Knitted Straight": knitted,
        "Tile Hog": size(at_least(tiles, 4)) - _how_many(is_kong(win.meld_kinds)),
        "Chicken Hand": False,
        "Flower Tiles": False,
    }
    for fan in FANS:
        for name in fan.excludes:
            found[name] = found[name] * (found[fan.name] == 0)
    total = sum(np.int32(fan.value) * found[fan.name] for fan in FANS)
    found["Chicken Hand"] = total == 0
    complete = xp.where(_HAS_SETS, splits, reduce(or_, forms.values()))
    total = xp.where(total == 0, MINIMUM_FAN, total) * complete
    return total.astype(np.int32), [found[fan.name] for fan in FANS]


def _how_many(slots: Array) -> Array:
    return slots.sum(dtype=np.int32)


def _setless_forms(concealed: Array) -> dict[str, Array]:
    whole = size(concealed) == 14
    scattered = whole & (concealed & ~(KNITTED | HONOUR_TILES) == 0).all(1).any()
    return {
        "Seven Pairs": whole & (concealed & ONES == 0).all(),
        "Seven Shifted Pairs": (concealed[:HONOURS, None] == _SHIFTED_PAIRS).any(),
        "Thirteen Orphans": (at_least(concealed, 1) == ORPHANS).all(),
        "Lesser Honors and Knitted Tiles": scattered,
        "Greater Honors and Knitted Tiles": scattered
        & (concealed[HONOURS] == HONOUR_TILES[HONOURS]),
    }


def _circumstances(win: Win, in_melds: Array) -> dict[str, Array]:
    """The fans for how the tile came. As in the judge, the hand overrules an impossible flag."""
    held, shown = count_of(win.hand, win.tile), count_of(in_melds, win.tile)
    drawn, claimed = win.self_drawn, ~win.self_drawn
    return {
        "Self-Drawn": drawn,
        "Last Tile": win.fourth_tile & (held == 0) | (shown == 3),
        "Last Tile Draw": win.last_tile & drawn,
        "Last Tile Claim": win.last_tile & claimed,
        "Out with Replacement Tile": win.kong & drawn & is_kong(win.meld_kinds).any(),
        "Robbing the Kong": win.kong & claimed & (held + shown == 0),
    }


def _set_fans(win: Win, hidden: Readings, knit: Array) -> dict[str, Array]:
    """The fans of readings as sets. `hidden` reads the concealed tiles outside `knit`."""
    meld_chows, meld_pungs = meld_sets(win.meld_kinds, win.meld_tiles)
    chows, pungs = hidden.chows + meld_chows[:, None], hidden.pungs + meld_pungs[:, None]
    pair, four_sets = hidden.pair, knit[0] == 0
    open_melds = _how_many(is_open(win.meld_kinds))
    nine_gates = (win.hand == _NINE_GATES).any()

    seat, prevalent = (
        1 << 3 * wind.astype(np.int32) for wind in (win.seat_wind, win.prevalent_wind)
    )
    winds = pungs[HONOURS] & patterns.WINDS
    # A pung that already counts in a wind fan or in Nine Gates earns nothing by itself.
    plain_winds = digit_sum(winds & ~(seat | prevalent)) * (digit_sum(winds) < 3)
    terminal_pungs = size(pungs[:HONOURS] & patterns.TERMINALS)
    uniform = patterns.uniform_fans(chows, pungs, pair)
    return {
        **patterns.chow_fans(chows, pair),
        **patterns.pung_fans(pungs, pair),
        **{name: found & four_sets for name, found in uniform.items()},
        **_concealment_fans(win, hidden),
        **_wait_fans(win, hidden, knit),
        "All Chows": (size(pungs) == 0) & (pair[HONOURS] == 0),
        "Nine Gates": nine_gates,
        "Seat Wind": winds & seat != 0,
        "Prevalent Wind": winds & prevalent != 0,
        "Pung of Terminals or Honors": terminal_pungs + plain_winds - nine_gates,
        "Melded Hand": (open_melds == 4) & ~win.self_drawn,
        "Concealed Hand": (open_melds == 0) & ~win.self_drawn,
        "Fully Concealed Hand": (open_melds == 0) & win.self_drawn,
    }


def _holds(sets: Array, tile: Array) -> Array:
    """Whether packed tiles [4, readings] include the tile."""
    return reduce(or_, sets & 7 * one(tile)[:, None]) != 0


def _concealment_fans(win: Win, hidden: Readings) -> dict[str, Array]:
    """Kongs and concealed pungs."""
    kongs, closed = _how_many(is_kong(win.meld_kinds)), _how_many(win.meld_kinds == CONCEALED_KONG)
    # A discard opens the pung that it completes, unless a chow can take it instead.
    opened = _holds(hidden.pungs, win.tile) & ~_holds(hidden.chows * RUN, win.tile)
    concealed = size(hidden.pungs) + closed - (opened & ~win.self_drawn)
    return {
        "Four Kongs": kongs == 4,
        "Three Kongs": kongs == 3,
        "Two Concealed Kongs": (kongs == 2) & (closed == 2),
        "Concealed Kong and Melded Kong": (kongs == 2) & (closed == 1),
        "Two Melded Kongs": (kongs == 2) & (closed == 0),
        "Concealed Kong": (kongs == 1) & (closed == 1),
        "Melded Kong": (kongs == 1) & (closed == 0),
        "Four Concealed Pungs": concealed == 4,
        "Three Concealed Pungs": concealed == 3,
        "Two Concealed Pungs": concealed == 2,
    }


def _wait_fans(win: Win, hidden: Readings, knit: Array) -> dict[str, Array]:
    """The fans for waiting on one kind only. The judge gives none for a knitted kind."""
    tile, odd = one(win.tile), win.hand & ONES
    pair_wait = odd * ((size(odd) == 1) & (win.meld_kinds == NO_MELD).all())
    waits = shapes.waits(win.hand - (knit & ~tile)) | pair_wait
    only = ((waits == tile) & (knit & tile == 0)).all()
    return {
        "Edge Wait": only & _holds(at_least(hidden.chows, 1) * 0o101, win.tile),
        "Closed Wait": only & _holds(hidden.chows << 3, win.tile),
        "Single Wait": only & _holds(hidden.pair, win.tile),
    }
