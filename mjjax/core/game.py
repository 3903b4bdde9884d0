"""All that trainers, tournaments and commands know of a game."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from types import MappingProxyType
from typing import Any, NamedTuple

import jax
import numpy as np

from .env import Env
from .errors import InputError
from .layout import Layout
from .record import Record, Unreadable
from .story import TableStory
from .symmetry import Symmetries
from .turns import Outcome, Table
from .view import View

# (view, legal mask, key) to an action. As a `jax.tree_util.Partial`, its weights are pytree leaves.
Policy = Callable[[View, jax.Array, jax.Array], jax.Array]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class NeedsHistory:
    """A policy whose views must come from an environment made with `history=True`."""

    policy: Policy

    def __call__(self, view: View, mask: jax.Array, key: jax.Array) -> jax.Array:
        return self.policy(view, mask, key)


class Annals(NamedTuple):
    """How training sets keep a game's history. The defaults are for a game that has none."""

    options: Mapping[str, Any] = MappingProxyType({})  # make an environment keep it
    forget: Callable[[View], View] = lambda view: view
    hindsight: Callable[[Table, jax.Array], Any] = lambda table, action: ()  # of a decision
    chronicle: Callable[[Table, Outcome], Any] = lambda ended, outcome: ()  # of a game
    # Chronicles [games] to whether each game is at the same table as the one before.
    continues: Callable[[Any], np.ndarray] | None = None


class Guide(NamedTuple):
    """How a game steers a branch's exploration, through a profile that lasts for one game."""

    start: Callable[[jax.Array, jax.Array, View], Any]  # from the root's key, the branch, the view
    # (profile, view, legal actions [slots]) to their scores, and the profile as it asks for them.
    advise: Callable[[Any, View, jax.Array], tuple[jax.Array, Any]]
    note: Callable[[Any, jax.Array], Any]  # that profile, after the action taken


class SpecialWin(NamedTuple):
    """The kind of win whose share says most about a player."""

    name: str
    holds: Callable[[View], Any]  # of the winner's view as it wins


@dataclasses.dataclass(frozen=True, eq=False)
class Game:
    name: str
    make: Callable[..., Env]
    layouts: Mapping[str, Layout]
    rule_policies: Mapping[str, Callable[[], Policy]]
    teacher: str  # the strongest rule policy
    student: str  # a preset that learns from it on a CPU
    action_cells: np.ndarray  # [actions] the board cell that each action is about
    action_kinds: np.ndarray  # [actions] no two legal actions share both cell and kind
    describe_action: Callable[[int], str]
    tile_names: Sequence[str]
    length_weights: Mapping[int, Fraction]  # a tournament's table lengths
    duplicate: bool  # whether a tournament plays all 24 seatings, or the four rotations
    special_win: SpecialWin
    # (rule switches, wall numbers [tables]) to the fields of each table's first context.
    table_context: Callable[[Sequence[str], np.ndarray], Mapping[str, Any]]
    symmetries: Callable[[], Symmetries]
    write_record: Callable[[TableStory], Any]  # as JSON that `read_json` reads
    # (value, its file and line, rule switches) to the games in it; none if it is not of this game.
    read_json: Callable[[Any, str, int, Sequence[str]], Iterator[Record | Unreadable]]
    read_text: Callable[[str, Iterable[str]], Iterator[Record | Unreadable]] | None = None
    tolerated: Callable[[View], Any] = lambda view: False  # unmasked actions that records may hold
    rule_words: Callable[[View], Sequence[str]] = lambda view: ()  # the switches that it is under
    annals: Annals = Annals()  # noqa: RUF009
    # The options under which a claim does not change who draws which tile.
    stable_wall: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    guide: Guide | None = None

    def layout(self, name: str) -> Layout:
        if name not in self.layouts:
            raise InputError(
                f"{self.name} has no layout {name!r}; it has {', '.join(self.layouts)}"
            )
        return self.layouts[name]
