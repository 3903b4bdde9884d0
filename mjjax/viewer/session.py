"""One table with a person in a seat. It is played in a thread, which waits for that person."""

import queue
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..arena.adviser import Adviser
from ..arena.lanes import Ended
from ..arena.play import play_alone
from ..arena.recording import note_step, record_lines
from ..arena.solo import SoloTable, start_lane
from ..arena.tables import DecisionRequest, Tables, TableSpec, game_ended
from ..core import turns
from ..core.errors import InputError
from ..core.trees import select, stack
from ..core.view import is_answering, on_offer
from . import captions
from .dialects import DIALECTS
from .picture import layers
from .scene import distinct, seat_scene

_LEAVE, GO_ON = -2, -1  # in place of an action


class _Left(Exception):
    """The person has left the table."""


class Session:
    """All that it tells the page comes from the person's view, or from a game that is over."""

    def __init__(
        self,
        tables: Tables,
        fixture: TableSpec,
        seed: int,
        opponent: Any,
        names: Sequence[str],
        hints: Adviser | None,
    ) -> None:
        """In `fixture`, the person is player 0. `names` is by player."""
        self._game, self._rules, self._fixture = tables.game, tables.env.rules, fixture
        self._seat, self._hints, self._players = int(fixture.seating.argmin()), hints, names
        self._names = distinct([names[player] for player in fixture.seating])
        self._table = SoloTable(
            tables, start_lane(tables, seed, fixture), [self, opponent], note_step, self._saw
        )
        self._actions, self._updates = queue.SimpleQueue[int](), queue.SimpleQueue[dict[str, Any]]()
        self._frames, self._verdicts = list[list[str]](), dict[int, str]()
        self._result: dict[str, Any] | None = None
        self.hint: list[dict[str, Any]] = []
        self.record: str | None = None  # of the games that are over
        threading.Thread(target=self._play, daemon=True).start()
        self.update = self._updates.get()

    def act(self, action: int) -> None:
        """Makes a move, or goes on to the next game, and plays until the person is needed again."""
        if action not in [choice["action"] for choice in self.update["choices"]]:
            raise InputError("that move is not open to you")
        self._actions.put(action)
        self.update = self._updates.get()

    def leave(self) -> None:
        self._actions.put(_LEAVE)

    def answer(self, question: DecisionRequest) -> int:
        """As a player at its own table."""
        view, mask = question.view, question.mask
        self._show(self._table.position)
        if self._hints:
            found = self._hints.probabilities(question)
            self.hint = captions.opinion(self._game, self._rules, view, mask, found)
        legal = np.flatnonzero(mask).tolist()
        choices = [captions.move(self._game, self._rules, view, each) for each in legal]
        offer = None
        if is_answering(view):
            offer = {
                "name": self._names[view.turn],
                "tile": DIALECTS[self._game.name].faces[view.tile],
            }
        action = self._wait(choices, offer)
        if self._hints:
            self._hints.took(question, action)
        return action

    def _play(self) -> None:
        with suppress(_Left):
            try:
                self._show(self._table.position)
                if forfeit := play_alone(self._table):
                    self._verdicts[int(self._fixture.number)] = forfeit.verdict
                self._write_record()
            except InputError as error:
                self._result = {"headline": str(error), "fans": [], "scores": []}
            finally:
                self._tell([])

    def _saw(self, before: Any, action: int, after: Any) -> None:
        """Hears of every step."""
        if game_ended(before, after):
            self._show_ending(before, action, after)
            if not after.terminated:
                self._write_record()
                self._wait([{"action": GO_ON, "verb": "Next game", "tiles": []}])
        # A position at which another seat is asked to claim would tell what that seat holds.
        if not after.terminated and not on_offer(after.table.phase):
            self._show(after.table)

    def _show_ending(self, before: Any, action: int, after: Any) -> None:
        if action < 0:
            scores = captions.scored(self._names, after.rewards)
            headline = f"{self._names[before.current_player]} forfeits"
            self._result = {"headline": headline, "fans": [], "scores": scores}
            return
        ended, outcome = turns.play(self._rules, before.table, np.int32(action))
        self._result = captions.result(
            self._game, before.table, ended, outcome, after.rewards, self._names
        )
        self._show(ended, int(outcome.winner))

    def _show(self, table: turns.Table, winner: int = turns.NOBODY) -> None:
        view = turns.view_of(self._rules, table, np.int32(self._seat))
        shown = {}
        if winner != turns.NOBODY:  # it lays down its hand, with the winning tile and its kongs
            tiles = np.where(turns.ALL_SEATS[:, None] == winner, table.melds.tile, view.melds.tile)
            view = view._replace(tile=table.tile, melds=view.melds._replace(tile=tiles))
            shown[winner] = table.hands[winner]
        frame = layers(seat_scene(self._game, view, self._names, shown))
        self._frames += [frame] * (self._frames[-1:] != [frame])

    def _tell(self, choices: list[dict[str, Any]], offer: Any = None) -> None:
        update = {
            "frames": self._frames,
            "choices": choices,
            "offer": offer,
            "result": self._result,
        }
        self._updates.put(update | {"seat": self._seat, "record": self.record is not None})
        self._frames, self._result = self._frames[-1:], None

    def _wait(self, choices: list[dict[str, Any]], offer: Any = None) -> int:
        self._tell(choices, offer)
        action, self.hint = self._actions.get(), []
        if action == _LEAVE:
            raise _Left
        return action

    def _write_record(self) -> None:
        steps, kept = stack(self._table.notes)
        noted = np.full(kept.sum(), self._fixture.number), select(steps, kept)
        ended = Ended(stack([self._fixture]), self._table.lane.tally[None], noted)
        ((_, self.record),) = record_lines(self._game, ended, self._players, self._verdicts)
