"""Exports a network or an ensemble to numpy and torch, and plays a game from each folder.

python export/runtimes.py runs/bc/best --out runs/exports
"""

from pathlib import Path

import tyro

from mjjax.cli import run_script
from mjjax.deploy.demo import play_game
from mjjax.deploy.export import export
from mjjax.deploy.portable import exported_agent
from mjjax.store.specs import load_networks


def main(spec: tyro.conf.Positional[str], out: Path = Path("runs/exports")) -> None:
    networks = load_networks(spec)
    for to in ("numpy", "torch"):
        export(networks, out / to, to)
        with exported_agent(out / to) as agent:
            print(to, play_game(agent.rules, agent.act, seed=0, **agent.context))


if __name__ == "__main__":
    run_script(main)
