"""A Botzone bot: what `bot.zip` runs, in JSON or simple mode, kept running or restarted."""

from __future__ import annotations

import json
import os
import sys
from typing import TYPE_CHECKING, TextIO

import numpy as np

from ..core import moves, tracker
from ..core.tiles import NO_TILE
from ..core.view import DRAWN
from ..mcr import protocol
from ..mcr.actions import ACTION_KINDS, ACTION_TILES
from ..mcr.notation import TILES
from ..mcr.rules import RULES, Context
from .runtime import Agent

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from ..core.view import View


class BotzoneSeat:
    """One game, as its requests tell it. Only a request changes the table, never an answer."""

    def __init__(self) -> None:
        self.tracker: tracker.Tracker | None = None
        self._seat, self._wind = 0, 0
        self._response = ""  # the last, which alone names the tile of a concealed kong

    def hear(self, request: str) -> None:
        code, *words = request.split()
        if code == "0":
            self.tracker, (self._seat, self._wind) = None, map(int, words)
        elif self.tracker is None:
            tiles = [TILES[name] for name in words[4:17]]
            self.tracker = tracker.dealt(RULES, self._seat, tiles, Context(np.int32(self._wind)))
        elif code == "2":
            self.tracker = self.tracker.draw(self._seat, TILES[words[0]])
        else:
            tiles = [TILES[name] for name in words[2:]]
            self.tracker = self._moved(self.tracker, int(words[0]), words[1], tiles)

    def said(self, response: str) -> None:
        self._response = response

    def answer(self, act: Callable[[View], int]) -> str:
        if self.tracker is None:
            return "PASS"
        action, discard = act(self.tracker.view()), NO_TILE
        kind, tile = ACTION_KINDS[action], ACTION_TILES[action]
        if kind in (moves.CHOW, moves.PUNG):
            discard = ACTION_TILES[act(self.tracker.move(self._seat, kind, tile).view())]
        return protocol.response(kind, tile, discard)

    def _moved(
        self, now: tracker.Tracker, seat: int, verb: str, tiles: list[int]
    ) -> tracker.Tracker:
        if verb == "DRAW":
            return now.draw(seat)
        if verb == "GANG" and now.table.phase == DRAWN:
            tile = TILES[self._response.split()[1]] if seat == self._seat else NO_TILE
            return now.move(seat, moves.CONCEALED_KONG, tile)
        kind = protocol.ANNOUNCED.index(verb)
        claims_the_offer = kind in (moves.PUNG, moves.EXPOSED_KONG)
        now = now.move(seat, kind, now.table.tile if claims_the_offer else tiles[0])
        return now.move(seat, moves.DISCARD, tiles[-1]) if verb in ("CHI", "PENG") else now


def serve(act: Callable[[View], int], source: TextIO, sink: TextIO, keep_running: bool) -> None:
    """Answers until the input ends. Each input says by its form which mode it is in."""
    seat = BotzoneSeat()
    for line in iter(source.readline, ""):
        line = line.strip()
        is_json = line.startswith(("{", '"'))
        given = json.loads(line) if is_json else line
        if isinstance(given, dict):
            seat, requests, responses = BotzoneSeat(), given["requests"], given.get("responses", [])
        elif line.isdigit():
            turns = [source.readline() for _ in range(2 * int(line) - 1)]
            seat, requests, responses = BotzoneSeat(), turns[::2], turns[1::2]
        elif given[:2] in ("0 ", "1 ", "2 ", "3 "):
            requests, responses = [given], []
        else:
            continue  # simple mode's lines of data, which this bot never uses
        for request, response in zip(requests[:-1], responses):
            seat.hear(request)
            seat.said(response)
        seat.hear(requests[-1])
        answer = seat.answer(act)
        seat.said(answer)
        lines = [json.dumps({"response": answer}) if is_json else answer, protocol.KEEP_RUNNING]
        sink.write("\n".join(lines[: 1 + keep_running]) + "\n")
        sink.flush()
        if not keep_running:
            return


def main(bundle: str, files: Sequence[str], keep_running: bool) -> None:
    """`files` are in the `data` folder: the current folder's, or else the one beside the bundle."""
    folder = "" if os.path.exists(files[0]) else os.path.dirname(os.path.abspath(bundle))
    agent = Agent([os.path.join(folder, file) for file in files])
    serve(agent.act, sys.stdin, sys.stdout, keep_running)
