"""The web server for playing in a browser: one person, at one table at a time."""

import ipaddress
import json
import secrets
import threading
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from ..arena.adviser import Adviser
from ..arena.players import load_player
from ..arena.tables import TableSpec, tables_of
from ..core.errors import InputError, check_seed
from ..core.game import Game
from ..core.tiles import SEATS
from ..core.trees import select
from ..store.specs import names_a_network
from .page import render
from .session import Session

_LONGEST_BODY = 1024


class Parlour:
    """Deals one table after another. The person moves up a seat at each."""

    def __init__(
        self,
        game: Game,
        against: str,
        hints: str | None,
        games: int = 1,
        rules: Sequence[str] = (),
        seed: int | None = None,
    ) -> None:
        if games not in game.length_weights:
            raise InputError(f"a {game.name} table has from 1 to {max(game.length_weights)} games")
        check_seed(seed := secrets.randbits(32) if seed is None else seed)
        game.table_context(rules, np.zeros(0, np.int32))  # refuses bad rules before anything loads
        self._tables, self._games, self._rules, self._seed = (
            tables_of(game, True),
            games,
            rules,
            seed,
        )
        self._opponent = (
            Adviser(against, game) if names_a_network(against) else load_player(against, game)
        )
        self._hints, self._names = Adviser(hints, game) if hints else None, ["You", against]
        self._number, self._turn, self._lock = 0, 0, threading.Lock()
        # A table that nobody sees, up to its last seat's first move, compiles every player.
        self._deal(-1).leave()
        self._session = self._deal(0)

    def _deal(self, table: int) -> Session:
        number = np.array([table], np.int32)
        seating = (np.arange(SEATS) != number[:, None] % SEATS).astype(np.int32)
        context = self._tables.game.table_context(self._rules, number)
        fixture = select(TableSpec(number, number, 0 * number + self._games, seating, context), 0)
        return Session(self._tables, fixture, self._seed, self._opponent, self._names, self._hints)

    def reply(self, path: str, body: Any) -> dict[str, Any]:
        """A request that names an earlier `turn`, as a second click does, changes nothing."""
        with self._lock:
            current = body.get("turn") == self._turn
            if path == "/hint":
                return {"options": self._session.hint * current}
            if path == "/act" and current:
                self._session.act(body.get("action"))
            elif path == "/new" and current:
                self._session.leave()
                self._number += 1
                self._session = self._deal(self._number)
            moved = current and path in ("/act", "/new")
            self._turn += moved
            update = self._session.update
            frames = update["frames"] if moved else update["frames"][-1:]
            return update | {"frames": frames, "turn": self._turn, "hints": bool(self._hints)}

    @property
    def record(self) -> str | None:
        return self._session.record


class _Handler(BaseHTTPRequestHandler):
    server: "Server"
    timeout = 30

    def do_GET(self) -> None:
        record = self.server.parlour.record
        if not self._is_ours():
            self.send_error(HTTPStatus.FORBIDDEN)
        elif self.path == "/":
            self._send(self.server.page, "text/html")
        elif self.path == "/record.json" and record:
            self._send(record + "\n", "application/json")
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        # Another site's page cannot send JSON here without asking first, and is never answered.
        if not self._is_ours() or self.headers.get_content_type() != "application/json":
            self.send_error(HTTPStatus.FORBIDDEN)
            return
        if self.path not in ("/state", "/act", "/new", "/hint"):
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        try:
            length = int(self.headers.get("Content-Length", 0))
            body = json.loads(self.rfile.read(length)) if 0 < length <= _LONGEST_BODY else None
            if not isinstance(body, dict) or any(type(v) is not int for v in body.values()):
                raise ValueError("the body must be a short JSON object of whole numbers")
            reply, status = self.server.parlour.reply(self.path, body), HTTPStatus.OK
        except (ValueError, RecursionError) as error:
            reply, status = {"error": str(error)}, HTTPStatus.BAD_REQUEST
        self._send(json.dumps(reply), "application/json", status)

    def _is_ours(self) -> bool:
        """A name that another site has pointed at this address is not."""
        with suppress(ValueError):
            name = urlsplit(f"//{self.headers.get('Host', '')}").hostname or ""
            return name in ("localhost", self.server.host.lower()) or bool(
                ipaddress.ip_address(name)
            )
        return False

    def _send(self, text: str, kind: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        content = text.encode(errors="replace")
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_: Any) -> None:
        """Requests are not worth a line each."""


class Server(ThreadingHTTPServer):
    """It listens from the start, and answers once it has a `parlour` and `serve_forever` runs."""

    parlour: Parlour

    def __init__(self, host: str = "127.0.0.1", port: int = 0) -> None:
        self.host, self.page = host, render("play", None)
        try:
            super().__init__((host, port), _Handler)
        except (OSError, OverflowError) as error:
            raise InputError(f"cannot listen on {host}:{port}: {error}") from error

    @property
    def url(self) -> str:
        return f"http://{self.host}:{self.server_port}/"
