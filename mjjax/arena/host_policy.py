"""Policies in plain Python, which are asked one decision at a time."""

import dataclasses
import operator
import threading
import traceback
from collections.abc import Callable
from functools import cached_property
from typing import Any

import jax
import numpy as np

from ..core.errors import InputError
from ..core.game import Game
from ..core.tiles import SEATS
from ..core.view import NO_DISCARD, View
from .tables import ILLEGAL, DecisionRequest

_ONE_AT_A_TIME = threading.RLock()  # tables with a bot program are played in threads


class SeatView(View):
    """A `View` of numpy arrays, with its legal actions and its tiles by name."""

    _game: Game
    _question: DecisionRequest

    @property
    def legal_action_mask(self) -> np.ndarray:
        return self._question.mask

    @property
    def legal_actions(self) -> list[int]:
        return np.flatnonzero(self.legal_action_mask).tolist()

    @property
    def tiles(self) -> list[str]:
        """The concealed hand."""
        return np.repeat(self._game.tile_names, self.counts).tolist()

    @property
    def discards(self) -> list[tuple[int, str]]:
        """Every discard so far, in order, after its seat."""
        river = self.river[self.river != NO_DISCARD].tolist()
        return [(code % SEATS, self._game.tile_names[code // SEATS]) for code in river]

    @cached_property
    def random(self) -> np.random.Generator:
        """Random numbers that are the same whenever this decision is played again."""
        return np.random.default_rng([*self._question.stream.tolist(), int(self._question.count)])

    def describe(self, action: int) -> str:
        return self._game.describe_action(action)


@dataclasses.dataclass(frozen=True)
class HostPolicy:
    """A function of a `SeatView` that returns an action."""

    function: Callable[[SeatView], Any]
    game: Game
    name: str = "the policy"

    def answer(self, question: DecisionRequest) -> int:
        # Copies, so that the function cannot reach another table through a slice's base.
        question = jax.tree.map(lambda leaf: leaf.copy(), question)
        view = SeatView(*question.view)
        view._game, view._question = self.game, question
        try:
            with _ONE_AT_A_TIME:
                answer = self.function(view)
        except (Exception, SystemExit) as error:
            raise InputError(f"{self.name} raised {described(error)}") from error
        try:
            action = operator.index(answer)
        except TypeError as error:
            raise InputError(f"{self.name} returned {answer!r:.60}, not an action") from error
        return action if 0 <= action < len(question.mask) else ILLEGAL


def described(error: BaseException) -> str:
    """An exception from a user's code, and where it was raised."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    where = "" if place.filename.startswith("<") else f" at {place.filename}:{place.lineno}"
    return f"{type(error).__name__}{where}: {error!s:.200}"
