"""The commands that show games in a browser."""

import dataclasses
from itertools import islice
from pathlib import Path

from tyro.conf import Positional

from ..core.errors import InputError
from .output import note, printable, progress

MOST_GAMES = 1000


@dataclasses.dataclass(frozen=True, kw_only=True)
class View:
    """Write recorded games as a page to step through, with a policy's review if one is given."""

    files: Positional[tuple[Path, ...]]
    """Records, as for `mjjax replay`."""
    out: Path
    """The .html file to write."""
    policy: str | None = None
    """A player whose probabilities stand beside every decision."""
    rules: str = ""
    """As for `mjjax replay`."""
    first: int = 1
    """The number of the first game to show."""
    games: int = 100
    """How many to show, at most."""

    def run(self) -> int:
        if not self.files:
            raise InputError("name at least one file to view")
        if self.out.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--out must be an .html file, not {self.out}")
        if not (0 < self.first < 2**31 and 0 < self.games <= MOST_GAMES):
            raise InputError(f"--first counts from 1, and --games is from 1 to {MOST_GAMES:,}")
        from ..arena.reading import read_games
        from ..core.files import write_text
        from ..core.startup import use_machine
        from ..viewer.replay import replay_page

        use_machine()
        found = islice(read_games(self.files, self.rules.split(",")), self.first - 1, None)
        records = list(islice(found, self.games))
        if not records and self.first > 1:
            raise InputError(f"--first is {self.first}, but there are fewer games than that")
        with progress("games") as show:
            write_text(self.out, replay_page(records, self.policy, show))
        if next(found, None):
            note(f"there are more games; --first {self.first + self.games} shows the next")
        print(printable(str(self.out)))
        return 0


@dataclasses.dataclass(frozen=True)
class Play:
    """Play a table in the browser."""

    game: str = "mcr"
    against: str | None = None
    """The player in the other three seats; by default the shipped network."""
    hints: str | None = None
    """Who gives a hint when asked; by default the shipped network. `off` for nobody."""
    games: int | None = None
    """At a Hangzhou table; by default 4."""
    rules: str = ""
    """As for `mjjax eval`."""
    seed: int | None = None
    """By default, a secret one."""
    host: str = "127.0.0.1"
    """Anyone who can reach this address can play your seat."""
    port: int = 0
    """By default, any that is free."""

    def run(self) -> int:
        from ..core.startup import use_machine
        from ..games import game_named
        from ..viewer.server import Parlour, Server

        use_machine()
        game = game_named(self.game)
        shipped, games = f"weights:{game.name}", min(4, max(game.length_weights))
        hints = None if self.hints == "off" else self.hints or shipped
        with Server(self.host, self.port) as server:
            note("compiling the players")
            games = games if self.games is None else self.games
            rules = self.rules.split(",")
            server.parlour = Parlour(game, self.against or shipped, hints, games, rules, self.seed)
            print(server.url, flush=True)
            note("open that address in a browser; Ctrl-C stops")
            server.serve_forever()
        return 0
