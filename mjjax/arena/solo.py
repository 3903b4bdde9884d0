"""One table, stepped from the host, with the same walls, keys and tallies as in a lane."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from ..core.turns import NOBODY, Table
from .batch_policy import as_pytree, select_action
from .lanes import Watch
from .tables import ILLEGAL, DecisionRequest, Lane, Tables, TableSpec

_ask, _advance = jax.jit(select_action), jax.jit(Tables.advance, static_argnums=0)
_start = jax.jit(Tables.start, static_argnums=0)
_note = jax.jit(lambda watch, *arguments: watch(*arguments), static_argnums=(0, 1))


def start_lane(tables: Tables, seed: int, fixture: TableSpec) -> Lane:
    return _start(tables, np.uint32(seed), fixture)


def ask_alone(player: Any, question: DecisionRequest) -> int:
    """A policy's action, or that of anything else that has an `answer`."""
    return int(_ask(as_pytree(player), question)) if callable(player) else player.answer(question)


class SoloTable:
    lane: Any  # a `Lane` of numpy arrays
    accepted: np.ndarray  # the legal mask, and the actions that the judge tolerates beyond it

    def __init__(
        self,
        tables: Tables,
        lane: Lane,
        players: Sequence[Any],
        watch: Watch | None = None,
        on_step: Callable[[Any, int, Any], None] = lambda before, action, after: None,
    ) -> None:
        """`on_step` hears of each action, between its two states."""
        self._tables, self.players, self._watch, self._on_step = tables, players, watch, on_step
        self.notes: list[Any] = []
        self._show(lane)
        self.mark()

    @property
    def position(self) -> Table:
        return self.lane.state.table

    @property
    def seat(self) -> int:
        return int(self.lane.state.current_player)

    @property
    def over(self) -> bool:
        return bool(self.lane.state.terminated)

    def ask_player(self) -> int:
        """The current seat's own player's action, or ILLEGAL."""
        if self._question.player == NOBODY:
            return int(self._forced)
        action = ask_alone(self.players[self._question.player], self._question)
        mask = self._question.mask
        return action if 0 <= action < len(mask) and mask[action] else ILLEGAL

    def step(self, action: int) -> None:
        state = self.lane.state._replace(legal_action_mask=self.accepted)
        lane = _advance(self._tables, self.lane._replace(state=state), np.int32(action))
        if self._watch:
            self.notes.append(_note(self._watch, self._tables, state, np.int32(action), lane.state))
        self._show(lane)
        self._on_step(state, action, self.lane.state)

    def mark(self) -> None:
        """Makes this the position that a forfeit goes back to, unless the game is over."""
        if not self.over:
            self._marked = self.lane, len(self.notes)

    def forfeit(self, seat: int) -> None:
        lane, length = self._marked
        del self.notes[length:]
        self.lane = lane._replace(state=lane.state._replace(current_player=np.int32(seat)))
        self.step(ILLEGAL)

    def _show(self, lane: Lane) -> None:
        self.lane, self._question, self._forced, self.accepted = jax.tree.map(
            np.asarray, (lane, *_look(self._tables, lane))
        )


@partial(jax.jit, static_argnums=0)
def _look(tables: Tables, lane: Lane) -> tuple[DecisionRequest, jax.Array, jax.Array]:
    question, forced = tables.get_request(lane)
    return question, forced, question.mask | tables.game.tolerated(question.view)
