"""The kdens3 method, whole: six teachers, three students distilled from them, and their ensemble.

    python train/kdens3.py --records data.zip --out runs/kdens3     # as published; needs a GPU
    python train/kdens3.py --scale small --out runs/kdens3-small    # on a CPU, from the planner

Run again, it resumes at whatever stage it had reached. `OUT/botzone` is the entry to upload.
"""

import dataclasses
import shlex
import sys
from pathlib import Path
from typing import Any, Literal

from mjjax import load_player, use_machine
from mjjax.arena.terms import Terms
from mjjax.arena.tournament import tournament
from mjjax.cli import run_script
from mjjax.cli.output import note, print_summary, progress
from mjjax.deploy.export import export
from mjjax.learn.cloning import clone
from mjjax.learn.cloning_config import KDENS3_STUDENT, KDENS3_TEACHER
from mjjax.learn.labels import agreement
from mjjax.learn.sources import kept_set
from mjjax.learn.teachers import Teachers
from mjjax.mcr.game import MCR
from mjjax.store.network import Network
from mjjax.store.specs import load_network

SMALL: dict[str, Any] = {
    "steps": 1000,
    "batch": 256,
    "learning_rate": 4e-3,
    "ema": 0.99,
    "save_every": 500,
}


def main(
    records: tuple[Path, ...] = (),
    scale: Literal["full", "small"] = "full",
    games: int = 8192,
    steps: int | None = None,
    shape: str | None = None,
    teachers: int = 6,
    students: int = 3,
    seats: int = 24_000,
    out: Path = Path("runs/kdens3"),
) -> None:
    """Without `records`, the planner plays `games`.

    `steps` replaces the scale's number for each network, and `shape`, a spec, its architecture.
    """
    if scale == "full" and not records:
        sys.exit("give the official dataset as --records, or try --scale small")
    if min(teachers, students) < 1:
        sys.exit("there must be at least one teacher and one student")
    terms = Terms(seats, seed=1)
    use_machine()
    with progress("games") as show:
        data = kept_set(out / "data", MCR, records, f"rule:{MCR.teacher}", games, note, show)
    preset, changes = ("kdens3", {}) if scale == "full" else ("mcr-small", SMALL)
    architecture = load_network(shape or f"new:{preset}", MCR).config

    def trained(name: str, seed: int, pool: Teachers | None = None) -> Path:
        config = KDENS3_STUDENT if pool else KDENS3_TEACHER
        config = dataclasses.replace(config, **changes, seed=seed)
        config = dataclasses.replace(config, steps=steps or config.steps)
        with progress(name) as show:
            clone(Network.new(MCR, architecture, seed), data, config, out / name, show, pool)
        print(f"{name}: {Network.load(out / name / 'best').training['validation_accuracy']:.2%}")
        return out / name / "best"

    taught = [trained(f"teacher-{seed}", seed) for seed in range(teachers)]
    pool = Teachers([Network.load(path) for path in taught])
    distilled = [trained(f"student-{n}", teachers + n, pool) for n in range(students)]

    # Export folds BatchNorm, stores fp16 and verifies. The ensemble below is read back from it.
    export([Network.load(path) for path in distilled], out / "botzone", "botzone")
    if data.games:  # a set in kdens3's format has no views for a player
        held = data.split(KDENS3_STUDENT.validation_share)[1][: KDENS3_STUDENT.validation_rows]
        print(f"ensemble: {agreement(load_player(out / 'botzone'), data, held):.2%}")
    field = {"teacher": taught[0], "student": distilled[0], "ensemble": out / "botzone"}
    with progress("tournament") as show:
        players = field | {"planner": "rule:planner"}
        print_summary(tournament(MCR, players, terms, out / "eval", show, note))

    bundle = "botzone:" + shlex.join([sys.executable, str(out / "botzone" / "bot.zip")])
    pair, terms = {"bundle": bundle, "random": "random"}, Terms(8, duel=True)
    if tournament(MCR, pair, terms, warn=note).players["bundle"].faults:
        sys.exit("the bundle forfeited a game")
    print(f"Upload {out / 'botzone' / 'bot.zip'} and {out / 'botzone' / 'data'}.")


if __name__ == "__main__":
    run_script(main)
