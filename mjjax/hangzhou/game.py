"""Hangzhou Mahjong as the rest of the library sees it."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from ..core.env import Env
from ..core.errors import InputError
from ..core.game import Game, SpecialWin
from . import actions, records, rules, writing
from .continuations import GUIDE
from .hindsight import ANNALS
from .history import MOST_GAMES, empty_history
from .notation import TILE_NAMES
from .observe import ACTION_CELLS, LAYOUTS
from .router import router
from .styles import POLICIES
from .switches import PRESETS, Switches, parse_switches
from .symmetry import symmetries

_LIMITS = {"games": range(1, MOST_GAMES + 1), "base": rules.BASES, "dealer": range(4)}
# The report gives three quarters of a tournament's weight to tables of 10 to 16 games.
_LENGTH_WEIGHTS = {
    games: Fraction(3, 4 * 7) if 10 <= games <= 16 else Fraction(1, 4 * 11)
    for games in _LIMITS["games"]
}


def make(
    *,
    games: int = 1,
    layout: str = "default",
    preset: str = "report",
    base: int = 1,
    history: bool = False,
    stable_wall: bool = False,
    must_baotou: bool | None = None,
    kong_lifts_must_baotou: bool | None = None,
    add_kong_in_cycle: bool | None = None,
    baotou_per_shape: bool | None = None,
) -> Env:
    """A Hangzhou table of `games` games. A switch that is given overrides the preset's."""
    given = locals()
    if preset not in PRESETS:
        raise InputError(f"there is no preset {preset!r}; there are {', '.join(PRESETS)}")
    switches = PRESETS[preset]
    switches = switches.changed({n: given[n] for n in switches._fields if given[n] is not None})
    options = {
        "switches": switches,
        "base": base,
        "history": empty_history() if history else (),
    }
    played_by = rules.STABLE_WALL_RULES if stable_wall else rules.RULES
    return Env("hangzhou", played_by, HANGZHOU.layout(layout), options, _LIMITS, games)


def _table_context(words: Sequence[str], walls: np.ndarray) -> dict[str, Switches]:
    switches = parse_switches(["report", *words])
    return {"switches": Switches(*(np.full(walls.shape, switch) for switch in switches))}


HANGZHOU = Game(
    name="hangzhou",
    make=make,
    layouts=LAYOUTS,
    rule_policies={**POLICIES, "router": router},
    teacher="race",
    student="hangzhou-resnet",
    action_cells=ACTION_CELLS,
    action_kinds=actions.ACTION_KINDS,
    describe_action=actions.describe,
    tile_names=TILE_NAMES,
    length_weights=_LENGTH_WEIGHTS,
    duplicate=False,
    special_win=SpecialWin("baotou", rules.is_baotou),
    table_context=_table_context,
    symmetries=symmetries,
    rule_words=lambda view: view.context.switches.words,
    annals=ANNALS,
    stable_wall={"stable_wall": True},
    guide=GUIDE,
    write_record=writing.write_record,
    read_json=records.read_json,
)
