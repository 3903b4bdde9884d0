"""The Hangzhou method, whole: data, cloning, paired-branch RL, a tournament, and export.

    python train/hangzhou.py --out runs/hangzhou                 # the small network, on a CPU
    python train/hangzhou.py --scale report --out runs/report    # as published; needs GPUs

Run again, it resumes at whatever stage it had reached.
"""

import dataclasses
from pathlib import Path
from typing import Literal

from mjjax import use_machine
from mjjax.arena.terms import Terms
from mjjax.arena.tournament import tournament
from mjjax.cli import run_script
from mjjax.cli.output import note, print_summary, progress
from mjjax.deploy.export import export
from mjjax.hangzhou.game import HANGZHOU
from mjjax.learn.cloning import clone
from mjjax.learn.cloning_config import CloningConfig
from mjjax.learn.reinforce import is_finished, reinforce
from mjjax.learn.reinforce_config import BRANCH_RECIPES, get_deadline
from mjjax.learn.sources import kept_set
from mjjax.store.network import Network
from mjjax.store.specs import load_network


def main(
    records: tuple[Path, ...] = (),
    scale: Literal["small", "report"] = "small",
    shape: str | None = None,
    teacher: str = "rule:race",
    games: int = 40_000,
    steps: int = 1600,
    iterations: int = 20,
    tables: int | None = None,
    seats: int = 20_000,
    minutes: float | None = None,
    out: Path = Path("runs/hangzhou"),
) -> None:
    """Without `records`, the teacher plays `games`. `shape`, a spec, replaces the network.

    `minutes` limits this call's time in the RL stage.
    """
    preset, recipe = ("hangzhou-small", "large") if scale == "small" else ("hangzhou-52m", "report")
    cloning = CloningConfig(steps, batch=512, augment="exact" if records else "off")
    branching, terms = BRANCH_RECIPES[recipe], Terms(seats, seed=1)
    branching = dataclasses.replace(
        branching,
        iterations=iterations,
        tables=tables or branching.tables,
        eval_seats=min(seats, branching.eval_seats),
    )
    get_deadline(minutes)  # refuses a bad value before the first stage
    use_machine()
    with progress("games") as show:
        data = kept_set(out / "data", HANGZHOU, records, teacher, games, note, show)
    with progress("cloning") as show:
        start = load_network(shape or f"new:{preset}", HANGZHOU)
        cloned = clone(start, data, cloning, out / "cloned", show)
    with progress("branches") as show:
        latest = reinforce(cloned, branching, out / "branched", show, get_deadline(minutes))
    if not is_finished(latest):
        note(f"stopped at iteration {latest.training['step']:,}; run it again to continue")
        return
    best = out / "branched" / "best"
    players = {"cloned": str(out / "cloned"), "branched": str(best), "teacher": teacher}
    with progress("tournament") as show:
        print_summary(tournament(HANGZHOU, players, terms, out / "eval", show, note))
    export(Network.load(best), out / "export")
    print(f"{out / 'export'} runs on numpy alone.")


if __name__ == "__main__":
    run_script(main)
