"""A seat on the Hangzhou platform: it is fed the platform's events, and returns its actions."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core import moves, tracker
from ..core.tiles import DEALT, NO_TILE, SEATS
from ..core.turns import NOBODY
from ..hangzhou import actions, rules
from ..hangzhou.history import MOST_GAMES, Settlement, empty_history
from ..hangzhou.notation import PLATFORM_NAMES, parse_platform_tile
from ..hangzhou.switches import parse_switches

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..core.view import View
    from .runtime import Agent

_KONGS = {"ming": moves.EXPOSED_KONG, "an": moves.CONCEALED_KONG, "bu": moves.ADDED_KONG}
_MOVES = {"tile_discarded": moves.DISCARD, "peng": moves.PUNG}
_VERBS = ("pass", "hu", "discard", "chi", "peng", "gang", "gang", "gang")  # by kind of move
_WINDOWS = {
    "draw": (moves.WIN, moves.DISCARD, moves.CONCEALED_KONG, moves.ADDED_KONG),
    "response_peng": (moves.PUNG, moves.EXPOSED_KONG),
    "response_chi": (moves.CHOW,),
}
_SINGLE_CHAINS = {"杠开": 1, "财飘": 1, "双财飘": 2, "三财飘": 3}
_COUNTED_CHAIN = re.compile(r"(?:连杠|连飘|杠飘链)\D(\d+)")


class PlatformSeat:
    """One seat's table. Tiles have the platform's names, and seats its numbers.

    `switches` changes the platform's rules, as in `["must-baotou"]`. Any number of seats may share
    one agent's weights.
    """

    def __init__(
        self, agent: Agent, seat: int, games: int, base: int = 1, switches: Sequence[str] = ()
    ) -> None:
        if seat not in range(SEATS) or not 0 < games <= MOST_GAMES or base not in rules.BASES:
            raise ValueError("a seat is 0 to 3, a table 1 to 18 games, and the base 1 to 1,000")
        self._agent, self._seat = agent.copy(), seat
        words = switches.split(",") if isinstance(switches, str) else switches
        self._context = rules.new_context(games)._replace(
            switches=parse_switches(words), base=np.int32(base), history=empty_history()
        )
        self._tracker: tracker.Tracker | None = None
        self._sequence = -1  # the last event's number
        self._chosen: tuple[int, int, int] | None = None  # a move that has yet to be announced
        # Tables are built on first use, which must not fall within a time limit.
        agent.copy().act(
            tracker.dealt(rules.RULES, 0, range(DEALT), self._context).draw(0, 0).view()
        )

    def start_game(
        self,
        dealer: int,
        hand: Sequence[str],
        round_no: int | None = None,
        scores: Sequence[int] | None = None,
    ) -> None:
        """The dealer's hand has 14 tiles, with its first draw last.

        After lost events or a restart, give the game's `round_no` and the `scores` before it.
        """
        tiles, context = [parse_platform_tile(name) for name in hand], self._context
        if (round_no is None) != (scores is None) or (self._tracker and round_no is None):
            raise ValueError("to start before the last game has ended, give round_no and scores")
        if round_no is not None:
            context = context._replace(
                game=np.int32(round_no - 1), scores=np.array(scores, np.int32)
            )
        if not self._context.game <= context.game < context.games:
            raise ValueError(f"round {context.game + 1} is not one that this table has left")
        if dealer not in range(SEATS) or len(tiles) != DEALT + (dealer == self._seat):
            raise ValueError("the dealer is 0 to 3, and a hand has 13 tiles, or 14 for the dealer")
        context = context._replace(dealer=np.int32(dealer))
        dealt = tracker.dealt(rules.RULES, self._seat, tiles[:DEALT], context)
        self._tracker, self._chosen = dealt.draw(dealer, *tiles[DEALT:]), None

    def feed(self, event: dict[str, Any]) -> None:
        """Takes each event in order, the seat's own too. Others' drawn tiles are never read.

        An event that is sent again is ignored, and one that cannot follow the last is refused.
        """
        name, data, sequence = event["type"], event.get("data") or {}, event.get("seq")
        if name in ("pass", "timeout", "game_ended") or (sequence or np.inf) <= self._sequence:
            return
        now, seat, move = self._playing(), event["seat"], None
        if name == "tile_drawn":
            own = seat == self._seat
            self._tracker = now.draw(seat, parse_platform_tile(event["tile"]) if own else NO_TILE)
        elif name == "round_ended":
            move = None if data["draw"] else (seat, moves.WIN, NO_TILE)
            self._end(now.move(*move) if move else now, seat, data)
        else:
            move = (seat, *_move_of(name, event["tile"], data))
            self._tracker = now.move(*move)
        if self._chosen not in (
            None,
            move,
        ):  # the request was late, so it is no part of the history
            self._agent.took(now.view(), None)
        self._chosen, self._sequence = None, sequence or self._sequence

    def view(self) -> View:
        return self._playing().view()

    def act(self, phase: str) -> dict[str, Any]:
        """The body of the action request, in the snapshot's `phase`. It may be asked again."""
        if phase not in _WINDOWS:
            raise ValueError(f"there is nothing to do in {phase!r}, only in " + ", ".join(_WINDOWS))
        view, offered = self.view(), np.isin(actions.ACTION_KINDS, _WINDOWS[phase])
        if not (rules.legal_mask(view) & offered).any():
            return {"action": "pass"}
        # A chi competes with a peng in the first window, and has the second to itself.
        allowed = offered | (actions.ACTION_KINDS == moves.PASS) | (phase != "response_chi")
        action = self._agent.act(view, allowed)
        if action == actions.PASS and phase == "draw":
            # The platform has no request for declining a win: the seat just plays on.
            self._tracker = self._playing().move(self._seat, moves.PASS)
            action = self._agent.act(self.view())
        kind, tile = actions.ACTION_KINDS[action], int(actions.action_tile(action, view.tile))
        self._chosen = (self._seat, kind, tile) if action != actions.PASS else None
        if not offered[action]:
            return {"action": "pass"}
        named = view.tile if kind in (moves.WIN, moves.CHOW) else tile
        body: dict[str, Any] = {"action": _VERBS[kind], "tile": PLATFORM_NAMES[named]}
        if kind == moves.CHOW:
            body["tiles"] = [PLATFORM_NAMES[t] for t in range(tile - 1, tile + 2) if t != named]
        return body

    def _playing(self) -> tracker.Tracker:
        if self._tracker is None:
            raise ValueError("no game is under way; call start_game")
        return self._tracker

    def _end(self, ended: tracker.Tracker, winner: int, data: dict[str, Any]) -> None:
        labels = data.get("detail") or []
        counted = (_COUNTED_CHAIN.fullmatch(label) for label in labels)
        chain = sum(int(found.group(1)) for found in counted if found)
        chain += sum(_SINGLE_CHAINS.get(label, 0) for label in labels)
        patterns = "爆头" in labels, "七对" in "".join(labels), chain > 0, "4个白板" in labels
        result = Settlement(
            winner=np.int32(NOBODY if data["draw"] else winner),
            fan=np.int32(0 if data["draw"] else data["fan"]),
            patterns=np.array(patterns),
            chain=np.int32(chain),
            draws=ended.table.draws.sum(dtype=np.int32),
            changes=np.array(data["scores"], np.int32),
        )
        fresh = rules.new_context(self._context.games)
        self._context = rules.following_in_history(ended.table.context, fresh, result)
        self._tracker = None


def _move_of(name: str, tile: str, data: dict[str, Any]) -> tuple[int, int]:
    """An event's kind of move, and its tile."""
    if name == "chi":
        return moves.CHOW, sorted(map(parse_platform_tile, data["tiles"]))[1]
    if name != "gang" and name not in _MOVES:
        raise ValueError(f"unknown event {name!r}")
    return _KONGS[data["kind"]] if name == "gang" else _MOVES[name], parse_platform_tile(tile)
