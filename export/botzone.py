"""Bundles a network or an ensemble for Botzone, then plays the bundle as Botzone would.

    python export/botzone.py runs/a/best+runs/b/best --python /path/to/python3.6

It fails if the bundle forfeits a game, or plays otherwise than its weights do in JAX.
"""

import shlex
import sys
from pathlib import Path

import tyro

from mjjax import use_machine
from mjjax.arena.terms import Terms
from mjjax.arena.tournament import tournament
from mjjax.cli import run_script
from mjjax.cli.output import note, print_summary, progress
from mjjax.deploy.export import export
from mjjax.mcr.game import MCR
from mjjax.store.specs import load_networks


def main(
    spec: tyro.conf.Positional[str],
    python: str = sys.executable,
    opponent: str = "rule:planner",
    games: int = 200,
    out: Path = Path("runs/botzone"),
) -> None:
    use_machine()
    export(load_networks(spec, MCR), out, "botzone")
    command = shlex.join([python, str(out / "bot.zip")])
    results = []
    for player in (f"botzone:{command}", str(out)):
        with progress("games") as show:
            pair = {"bot": player, "opponent": opponent}
            results.append(tournament(MCR, pair, Terms(games, duel=True), None, show, note))
    print_summary(results[0])
    bundled, in_jax = (result.players["bot"] for result in results)
    # A tie within rounding may turn a game, so the scores need only be close.
    if bundled.faults or abs(bundled.score - in_jax.score) > 100 / games:
        sys.exit(f"{bundled.faults} faults; it scored {bundled.score}, and in JAX {in_jax.score}")
    print(f"In JAX its weights score {in_jax.score:+.3f}. Upload {out}/bot.zip and {out}/data/.")


if __name__ == "__main__":
    run_script(main)
