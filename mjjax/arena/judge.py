"""Botzone's judge, for a table at which some seats are bot programs.

The engine decides what is legal. The judge adds what the protocol has beyond it: every bot hears
and answers every turn, and of several answers the first in a fixed order succeeds or is punished.
"""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from ..core import moves
from ..core.tiles import NO_TILE, SEATS
from ..core.view import CLAIMED, on_offer
from ..mcr import protocol
from ..mcr.actions import ACTION_KINDS, ACTION_TILES, FIRST_DISCARD, PASS, WIN
from ..mcr.notation import TILE_NAMES, TILES
from ..mcr.rules import RULES
from .program import Failure
from .solo import SoloTable
from .tables import ILLEGAL

# The rounds in which the judge looks at the answers to a discard.
_WINS, _PUNGS, _CHOWS = range(3)
_ROUNDS = {moves.WIN: _WINS, moves.PUNG: _PUNGS, moves.EXPOSED_KONG: _PUNGS, moves.CHOW: _CHOWS}


class Answering(Protocol):
    def ask(self, request: str) -> str: ...


class Forfeit(Exception):
    def __init__(self, seat: int, verdict: str, cause: str) -> None:
        super().__init__(cause)
        self.seat, self.verdict = seat, verdict


class _Move(NamedTuple):
    seat: int
    action: int
    discard: int = NO_TILE  # the one that follows a chow or pung


class Judge:
    """Plays one game. The table's own players answer for the seats that have no bot."""

    def __init__(self, table: SoloTable, bots: Mapping[int, Answering]) -> None:
        self.table, self.bots = table, bots
        self._answers: dict[int, str | Failure] = {}
        self._requests: dict[int, str] = {}

    def play(self) -> Forfeit | None:
        try:
            self._open()
            while not self.table.over:
                move: _Move | None = self._draw()
                while move and move.action != WIN:
                    move = self._announce(move)
        except Forfeit as forfeit:
            self.table.forfeit(forfeit.seat)
            return forfeit
        return None

    def _open(self) -> None:
        position = self.table.position
        hands = [" ".join(TILE_NAMES[t] for t in hand[::-1]) for hand in RULES.dealt(position.wall)]
        for requests in (
            [f"0 {seat} {position.context.prevalent_wind}" for seat in range(SEATS)],
            [f"1 0 0 0 0 {hand}" for hand in hands],
        ):
            self._ask(requests)
            for seat in self._answers:
                self._expect_pass(seat)

    def _draw(self) -> _Move:
        self.table.mark()
        drawer, tile = int(self.table.position.turn), TILE_NAMES[self.table.position.tile]
        self._ask([protocol.request(f"DRAW {drawer} {tile}", seat) for seat in range(SEATS)])
        for seat in range(SEATS):
            if seat != drawer:
                self._expect_pass(seat)
            elif (action := self._choice(seat).action) == ILLEGAL:
                raise self._fault(seat, may_win=True)
        self.table.step(action)
        return _Move(drawer, action)

    def _announce(self, move: _Move) -> _Move | None:
        """Tells everyone of a move that has been made, and makes the claim that succeeds."""
        self.table.mark()
        kind, tile = ACTION_KINDS[move.action], ACTION_TILES[move.action]
        announced = protocol.announcement(move.seat, kind, tile, move.discard)
        self._ask([protocol.request(announced, seat) for seat in range(SEATS)])
        self._expect_pass(move.seat)

        # The engine hears the legal claims first; a forfeit goes back to the mark.
        claims = {}
        while on_offer(self.table.position.phase):
            claim = claims[self.table.seat] = self._choice(self.table.seat)
            self.table.step(PASS if claim.action == ILLEGAL else claim.action)
        if self.table.position.phase == CLAIMED:
            claimer = self.table.seat
            claims[claimer] = self._discard_after(claims[claimer])

        others = [(move.seat + step) % SEATS for step in range(1, SEATS)]
        rounds = {seat: self._round(seat, claims.get(seat)) for seat in others}
        if moves.is_kong(kind):
            rounds = {seat: None if found is None else _WINS for seat, found in rounds.items()}
        for current, seats in ((_WINS, others), (_PUNGS, sorted(others)), (_CHOWS, sorted(others))):
            for seat in (seat for seat in seats if rounds[seat] == current):
                if seat not in claims or claims[seat].action == ILLEGAL:
                    raise self._fault(seat, kind not in (moves.EXPOSED_KONG, moves.CONCEALED_KONG))
                return claims[seat]
        return None

    def _choice(self, seat: int) -> _Move:
        """The current seat's answer as a legal move, or with the action ILLEGAL."""
        if seat not in self.bots:
            return _Move(seat, self.table.ask_player())
        answer = self._answers[seat]
        for action in np.flatnonzero(self.table.accepted).tolist():
            kind, discard = ACTION_KINDS[action], NO_TILE
            if kind in (moves.CHOW, moves.PUNG):
                discard = TILES.get(str(answer)[-2:], 0)
            if answer == protocol.response(kind, ACTION_TILES[action], discard):
                return _Move(seat, action, discard)
        return _Move(seat, ILLEGAL)

    def _discard_after(self, claim: _Move) -> _Move:
        is_bot = claim.seat in self.bots
        action = FIRST_DISCARD + claim.discard if is_bot else self.table.ask_player()
        if action == ILLEGAL or not self.table.accepted[action]:
            return claim._replace(action=ILLEGAL)
        self.table.step(action)
        return claim._replace(discard=int(ACTION_TILES[action]))

    def _round(self, seat: int, claim: _Move | None) -> int | None:
        """When the judge looks at a seat's answer; never, for a pass."""
        if seat not in self.bots:
            action = claim.action if claim else PASS
            return _PUNGS if action == ILLEGAL else _ROUNDS.get(ACTION_KINDS[action])
        answer = self._answers[seat]
        if isinstance(answer, Failure) or answer == "HU":
            return _WINS
        return None if answer == "PASS" else _CHOWS if answer.count(" ") == 2 else _PUNGS

    def _ask(self, requests: list[str]) -> None:
        for seat, bot in sorted(self.bots.items()):
            self._requests[seat] = requests[seat]
            try:
                self._answers[seat] = bot.ask(requests[seat])
            except Failure as failure:
                self._answers[seat] = failure

    def _expect_pass(self, seat: int) -> None:
        if self._answers.get(seat, "PASS") != "PASS":
            raise self._fault(seat, may_win=False)

    def _fault(self, seat: int, may_win: bool) -> Forfeit:
        if seat not in self.bots:
            return Forfeit(seat, "WA", "chose an illegal action")
        answer, asked = self._answers[seat], f"on {self._requests[seat]!r}"
        if isinstance(answer, Failure):
            return Forfeit(seat, answer.verdict, f"{asked}, it {answer}")
        verdict = "WH" if may_win and answer == "HU" else "WA"
        return Forfeit(seat, verdict, f"{asked}, it answered {answer!r:.60}")
