"""MCR as the rest of the library sees it."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from ..core.env import Env
from ..core.errors import InputError
from ..core.game import Game, SpecialWin
from ..core.view import has_drawn
from . import actions, rules
from .notation import TILE_NAMES
from .observe import ACTION_CELLS, LAYOUTS
from .planner import planner
from .records import botzone, dataset_text, writing
from .symmetry import symmetries


def make(*, games: int = 1, layout: str = "default", prevalent_wind: int | None = None) -> Env:
    """An MCR table of `games` games, each with a random prevalent wind unless one is given."""
    limits = {"games": range(1, 2**31), "prevalent_wind": range(4)}
    options = {} if prevalent_wind is None else {"prevalent_wind": prevalent_wind}
    return Env("mcr", rules.RULES, MCR.layout(layout), options, limits, games)


def _table_context(switches: Sequence[str], walls: np.ndarray) -> dict[str, np.ndarray]:
    """Walls take the prevalent winds in turn, as in a duplicate match."""
    if any(switches):
        raise InputError("mcr has no rule switches")
    return {"prevalent_wind": walls % 4}


MCR = Game(
    name="mcr",
    make=make,
    layouts=LAYOUTS,
    rule_policies={"planner": planner},
    teacher="planner",
    student="mcr-small",
    action_cells=ACTION_CELLS,
    describe_action=actions.describe,
    action_kinds=actions.ACTION_KINDS,
    tile_names=TILE_NAMES,
    length_weights={1: Fraction(1)},
    duplicate=True,
    special_win=SpecialWin("self_drawn", has_drawn),
    table_context=_table_context,
    symmetries=symmetries,
    write_record=writing.write_record,
    read_json=botzone.read_json,
    read_text=dataset_text.read,
    tolerated=rules.kong_without_replacement,
)
