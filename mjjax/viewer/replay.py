"""Recorded games as one page that needs no network, with a policy's review if one is given."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..arena.adviser import Adviser
from ..arena.referee import Stepped, step_through
from ..arena.tables import DecisionRequest
from ..core import turns
from ..core.errors import InputError
from ..core.game import Game
from ..core.progress import Progress, unwatched
from ..core.record import Record, Unreadable
from ..core.tiles import SEATS
from ..core.view import OVER
from ..games import game_named
from . import captions
from .page import render
from .picture import layers
from .scene import SEAT_NAMES, distinct, open_scene, plain

_FEW_GAMES = 8  # are reviewed sooner than a policy's features compile


def replay_page(
    records: Iterable[Record | Unreadable],
    policy: str | None = None,
    progress: Progress = unwatched,
) -> str:
    """A game that breaks the rules is shown as far as it goes, with the referee's reason."""
    records, games = list(records), []
    book = _Book(policy, len(records) <= _FEW_GAMES)
    if not any(isinstance(record, Record) for record in records):
        causes = (f"{r.file}:{r.line}: {r.cause}" for r in records if isinstance(r, Unreadable))
        raise InputError(next(causes, "there is no game to show"))
    for number, record in enumerate(records, 1):
        title = ", ".join(filter(None, (plain(record.file.rpartition("/")[2]), plain(record.name))))
        if isinstance(record, Record):
            games.append({"title": title, **book.add(record)})
        else:
            games.append(
                {"title": title, "frames": [], "error": f"line {record.line}: {record.cause}"}
            )
        progress(number, len(records))
    return render("replay", {"layers": list(book.layers), "games": games, "policy": policy})


class _Book:
    """It keeps each distinct layer of the pictures once."""

    def __init__(self, policy: str | None, brief: bool) -> None:
        self.layers, self._policy, self._brief = dict[str, int](), policy, brief
        self._advisers: dict[Game, Adviser] = {}
        self._last: Stepped | None = None
        self._choices = np.zeros(SEATS, np.int32)  # each seat's, at this table

    def add(self, record: Record) -> dict[str, Any]:
        game, names = game_named(record.game), distinct(record.players or SEAT_NAMES)
        stepped = self._last = step_through(record, self._last)
        self._choices *= stepped.continues
        rules, frames = stepped.rules, []

        def picture(table: turns.Table) -> list[int]:
            drawn = layers(open_scene(game, rules, table, names))
            return [self.layers.setdefault(layer, len(self.layers)) for layer in drawn]

        for state, action in stepped.decisions:
            seat, mask = int(state.current_player), state.legal_action_mask
            view = turns.view_of(rules, state.table, state.current_player)
            frame = {"layers": picture(state.table), "seat": seat}
            frame["move"] = captions.move(game, rules, view, action)
            if self._policy and mask.sum() > 1:
                found = self._ask(game, self._policy, view, mask, action)
                frame["options"] = captions.opinion(game, rules, view, mask, found)
                frame["regret"] = round(float(found.max() - found[action]), 3)
            frames.append(frame)

        final, verdict = stepped.final, stepped.verdict
        last: dict[str, Any] = {"layers": picture(final.table)}
        if final.table.phase == OVER:
            before = stepped.decisions[-1][0].table
            last["result"] = captions.result(
                game, before, final.table, final.outcome, final.rewards, names
            )
        else:
            scores = captions.scored(names, verdict.scores) if verdict.scores else []
            last["result"] = {"headline": "The game stops here", "fans": [], "scores": scores}
        return {"frames": [*frames, last], "names": names, "error": verdict.error}

    def _ask(self, game: Game, policy: str, view: Any, mask: np.ndarray, action: int) -> np.ndarray:
        if game not in self._advisers:
            self._advisers[game] = Adviser(policy, game, self._brief)
        count = np.int32(SEATS * self._choices[view.seat] + view.seat)
        question = DecisionRequest(np.int32(0), view, mask, np.zeros(2, np.uint32), count)
        found = self._advisers[game].probabilities(question)
        if not found[mask].any():
            raise InputError(f"{policy} chose an illegal action")
        self._advisers[game].took(question, action)
        self._choices[view.seat] += 1
        return found
