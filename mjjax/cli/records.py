"""The commands for recorded games."""

import dataclasses
import json
import sys
from pathlib import Path
from typing import Literal

from tyro.conf import Positional

from .. import __version__
from ..core.errors import InputError
from .output import name_devices, note, print_table, printable, progress


@dataclasses.dataclass(frozen=True)
class Replay:
    """Referee recorded games in the engine.

    The exit status is 1 if any game is unreadable, illegal or scored differently.
    """

    files: Positional[tuple[Path, ...]]
    """MCR dataset text, Botzone logs or Hangzhou match logs; also folders and archives."""
    json: bool = False
    """Print a JSON line a game."""
    rules: str = ""
    """For Hangzhou logs: a preset and switches, as in report,must-baotou; by default platform."""

    def run(self) -> int:
        if not self.files:
            raise InputError("name at least one file to replay")
        from ..arena.reading import read_games
        from ..arena.referee import referee
        from ..core.startup import use_machine

        use_machine()
        games, sound = 0, 0
        with progress("games") as show:
            for verdicts, _ in referee(read_games(self.files, self.rules.split(","))):
                if games and sys.stdout.isatty():  # a bar would be drawn over the verdicts
                    name_devices()
                elif games:
                    show(games + len(verdicts), None)
                for verdict in verdicts:
                    games, sound = games + 1, sound + verdict.ok
                    if self.json:
                        print(json.dumps(verdict._asdict()))
                    elif verdict.error:
                        print(printable(verdict.error))
        if not self.json:
            print(f"{sound:,} of {games:,} games are legal and scored as recorded")
        return int(sound < games)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Data:
    """Make a training set from recorded games, or by playing.

    With --play, run again with the same options to resume.
    """

    files: Positional[tuple[Path, ...]] = ()
    """Records, as for `mjjax replay`. A broken game is named and left out."""
    out: Path
    """The .npz file to write; any other path is a folder to write it in."""
    layout: Literal["kdens3"] | None = None
    """Write kdens3's cooked_single.npz. Without it, the set serves every layout."""
    game: str | None = None
    """By default, that of the records, or mcr."""
    rules: str = ""
    """As for `mjjax replay`; with --play, as for `mjjax eval`."""
    play: str | None = None
    """A player that makes the games instead, such as rule:planner."""
    games: int | None = None
    """How many games to play; by default 4,096."""
    seed: int | None = None
    lengths: tuple[int, ...] = ()
    """The games of each table played, in turn; by default, Hangzhou's are 1 to 18."""
    labeller: str | None = None
    """A policy whose actions become the labels, in place of those that were taken."""

    def run(self) -> int:
        if bool(self.files) == bool(self.play):
            raise InputError("give either record files or --play SPEC")
        if self.files and (self.games, self.seed, self.lengths) != (None, None, ()):
            raise InputError("--games, --seed and --lengths go with --play")
        if self.files and self.labeller and not self.game:
            raise InputError("with record files, --labeller needs --game")
        games = 4096 if self.games is None else self.games
        from ..arena.players import load_entrant
        from ..core.startup import use_machine
        from ..games import game_named
        from ..learn import sources
        from ..learn.dataset import target_file
        from ..learn.labels import relabelled
        from ..learn.teachers import load_labeller

        use_machine()
        game, out = game_named(self.game or "mcr"), target_file(self.out, self.layout)
        labeller = load_labeller(self.labeller, game).player if self.labeller else None
        rules = self.rules.split(",")
        player = load_entrant(self.play, game) if self.play else None
        plan = __version__, player and player.identity, game.name, games, self.seed, self.lengths
        with sources.parts_folder(out, (*plan, rules)) as parts, progress("games") as show:
            if player:
                options = games, self.seed or 0, show, self.lengths, rules, parts
                data = sources.from_play(game, player.player, *options)
            else:
                wanted = game if self.game else None
                data = sources.from_records(self.files, note, show, game=wanted, rules=rules)
            data = relabelled(data, labeller) if labeller else data
            data.save(out, self.layout)
        print_table(("games", "rows", "file"), [(f"{data.games:,}", f"{len(data):,}", str(out))])
        return 0
