"""PPO in self-play on the compact network: the recipe that made the shipped weights.

    python train/ppo.py hangzhou

Run again, it resumes. `runs/GAME-ppo/GAME.npz` is the result, which then meets the rule policy.
"""

import dataclasses
from pathlib import Path
from typing import Literal

import numpy as np
import tyro

from mjjax import use_machine
from mjjax.arena.terms import Terms
from mjjax.arena.tournament import tournament
from mjjax.cli import run_script
from mjjax.cli.output import note, print_summary, progress
from mjjax.learn.reinforce import is_finished, reinforce
from mjjax.learn.reinforce_config import PpoConfig, get_deadline
from mjjax.store.network import Network

# Each stage anneals its rate to zero, and is anchored to the one before.
_COMMON = PpoConfig(tables=4096, learning_rate=2e-3, anneal=True, ema=0.0, save_every=20)
_MCR = dataclasses.replace(_COMMON, iterations=50, updates=24, warm_up=3, trace=0.8)
_HANGZHOU = dataclasses.replace(_COMMON, iterations=80, updates=16, warm_up=4, trace=0.7)
STAGES = {
    "mcr": [
        dataclasses.replace(_MCR, entropy=0.2, anchor=0.05),
        dataclasses.replace(_MCR, learning_rate=3e-3, warm_up=4, entropy=0.15, anchor=0.02, seed=1),
        dataclasses.replace(
            _MCR,
            iterations=240,
            updates=16,
            warm_up=8,
            trace=0.88,
            entropy=0.12,
            anchor=0.01,
            seed=3,
        ),
    ],
    "hangzhou": [
        dataclasses.replace(_HANGZHOU, entropy=0.1, anchor=0.02),
        dataclasses.replace(
            _HANGZHOU,
            iterations=160,
            learning_rate=2.5e-3,
            warm_up=6,
            trace=0.75,
            entropy=0.08,
            anchor=0.01,
            seed=1,
        ),
    ],
}


def main(
    game: tyro.conf.Positional[Literal["mcr", "hangzhou"]],
    iterations: int | None = None,
    seats: int = 65_536,
    minutes: float | None = None,
    out: Path | None = None,
) -> None:
    """`iterations` replaces each stage's number. Training stops within `minutes`, resumably."""
    deadline = get_deadline(minutes)
    terms, out = Terms(seats, seed=1, duel=True), out or Path(f"runs/{game}-ppo")
    use_machine()
    network = Network.preset(f"{game}-compact")
    rule, file = f"rule:{network.game.teacher}", out / f"{game}.npz"
    for number, stage in enumerate(STAGES[game], 1):
        config = dataclasses.replace(stage, iterations=iterations or stage.iterations, against=rule)
        with progress(f"stage {number}") as show:
            network = reinforce(network, config, out / f"stage-{number}", show, deadline)
        if not is_finished(network):
            note(f"stopped in stage {number}; run it again to continue")
            return
    network.for_play().save(file, np.float16)
    with progress("duel") as show:
        players = {"network": str(file), "rule": rule}
        print_summary(tournament(network.game, players, terms, out / "eval", show, note))


if __name__ == "__main__":
    run_script(main)
