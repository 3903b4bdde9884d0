"""The main job as one command."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path

from ..arena.terms import Terms
from ..core.errors import InputError
from ..learn.cloning_config import CloningConfig
from .output import note, print_summary, progress

_MOST_EPOCHS = 12  # a few recorded games would only be memorised by more


@dataclasses.dataclass(frozen=True)
class Quickstart:
    """Play or read games, clone them, duel the teacher, and export the result.

    Run again with the same options to resume.
    """

    game: str | None = None
    """mcr or hangzhou. By default, that of the records, or mcr."""
    records: tuple[Path, ...] = ()
    """Learn from these recorded games instead of from the rule policy's."""
    rules: str = ""
    """As for `mjjax replay`."""
    out: Path = Path("runs/quickstart")
    games: int = 8192
    """How many games the rule policy plays."""
    steps: int | None = None
    """Updates of the network; by default 2,000, or fewer for a small set."""
    seats: int = 4096
    """The student's games in the duel."""
    seed: int = 0

    def run(self) -> int:
        from ..arena.players import load_player
        from ..arena.tournament import tournament
        from ..core.archives import fingerprint
        from ..core.plan import claim_folder
        from ..core.startup import use_machine
        from ..deploy.export import export
        from ..games import game_named
        from ..learn import sources
        from ..learn.cloning import clone
        from ..learn.dataset import Dataset
        from ..store.specs import load_network

        use_machine()
        game, out = game_named(self.game or "mcr"), self.out
        config = CloningConfig(
            steps=CloningConfig.steps if self.steps is None else self.steps,
            seed=self.seed,
            # A rule policy can play more games, and breaks its ties by the tiles' own order.
            augment="exact" if self.records else "off",
        )
        # Another seed's walls are ones that the student has not been trained on.
        terms = Terms(self.seats, self.seed ^ 1, duel=True)
        plan = {**vars(self), "out": None, "records": fingerprint(self.records, apart_from=out)}

        if (out / "data.npz").exists():
            claim_folder(out, plan)
            data = Dataset.load(out / "data.npz")
        else:
            claim_folder(out, plan, dry_run=True)  # bad records must not take the folder
            with progress("games") as show:
                if self.records:
                    wanted = game if self.game else None
                    data = sources.from_records(
                        self.records, note, show, game=wanted, rules=self.rules.split(",")
                    )
                else:
                    policy = load_player(f"rule:{game.teacher}", game)
                    data = sources.from_play(game, policy, self.games, self.seed, show, (1,))
            data.split(config.validation_share)
            claim_folder(out, plan)
            data.save(out / "data.npz")

        game = data.game
        if self.steps is None:
            enough = max(100, _MOST_EPOCHS * len(data) // config.batch)
            config = dataclasses.replace(config, steps=min(config.steps, enough))
        with progress("cloning") as show:
            student = clone(load_network(f"new:{game.student}"), data, config, out / "train", show)

        players = {"student": str(out / "train"), game.teacher: f"rule:{game.teacher}"}
        with progress("duel") as show:
            summary = tournament(game, players, terms, out / "eval", show)

        export(student, out / "export")
        played = _play_export(out / "export")

        accuracy = student.training["validation_accuracy"]
        print(f"Cloned {len(data):,} decisions from {data.games:,} games.")
        print(f"The student makes {accuracy:.1%} of the held-out ones.\n")
        print_summary(summary)
        print(f"\n{out / 'export'} played itself on numpy alone: {played}.")
        return 0


def _play_export(folder: Path) -> str:
    done = subprocess.run(
        [sys.executable, folder.resolve()], capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise InputError(f"{folder} failed to play: {done.stderr.strip().rpartition(chr(10))[2]}")
    game = json.loads(done.stdout)
    ending = (
        "a draw" if game["winner"] is None else f"seat {game['winner']} won with {game['fan']} fan"
    )
    return f"{ending} after {game['discards']} discards"
