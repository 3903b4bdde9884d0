"""The full-size ResNet's exports: agreement, speed beside torch, and the Botzone bundle's limits.

    python benchmarks/exports.py RECORDS... [--python PYTHON_3_6]

It runs on one core. The records supply the positions.
"""

from common import pin_to_one_core, report

pin_to_one_core()

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import jax
import numpy as np
import torch
import tyro

from mjjax.bench.timing import rate
from mjjax.core.trees import select
from mjjax.deploy.export import export
from mjjax.deploy.runtime import Agent
from mjjax.deploy.torch_runtime import TorchAgent
from mjjax.learn.dataset import planes_of
from mjjax.learn.sources import from_records
from mjjax.mcr.actions import ACTIONS
from mjjax.store.network import Network

POSITIONS = 2048
DEAL = "1 0 0 0 0 W1 W2 W3 T4 T5 T6 B7 B8 B9 F1 F1 J2 J2"


def agreement(network: Network, members: dict[str, Any], records: list[Path]) -> np.ndarray:
    rows = select(from_records(records, print).rows, slice(POSITIONS))
    planes = np.asarray(jax.jit(partial(planes_of, network.layout))(rows.view))
    illegal = np.where(np.unpackbits(rows.mask, axis=1, count=ACTIONS), 0, -np.inf)
    forward = partial(jax.jit(lambda model, x: model(x).logits), network.module())
    expected, *found = (
        np.concatenate([run(part) for part in np.split(planes, range(64, len(planes), 64))])
        + illegal
        for run in (forward, *members.values())
    )
    for name, logits in zip(members, found, strict=True):
        chosen = np.take_along_axis(expected, logits.argmax(1)[:, None], 1)[:, 0]
        lost = expected.max(1) - chosen
        error = np.abs(logits[illegal == 0] - expected[illegal == 0]).max()
        print(
            f"{name}: Flax's action at {(lost == 0).sum():,} of {len(lost):,} positions; elsewhere "
            f"within {lost.max():.1e} of it, where rounding moves logits by up to {error:.1e}"
        )
    return planes


def speed(members: dict[str, Any], planes: np.ndarray) -> None:
    def milliseconds(member: Any) -> float:
        return 1000 / rate(lambda: len(member(planes[:1])), seconds=1)

    rounds = [{name: milliseconds(member) for name, member in members.items()} for _ in range(5)]
    times = {name: median(each[name] for each in rounds) for name in members}
    for name, taken in times.items():
        report(f"{name}, one position", taken, "ms", f"{taken / times['torch']:.2f}")


def bundle_limits(folder: Path, python: str) -> None:
    """A cold start that must load everything, count a winning hand's fan and run every network."""
    for name, requests in (
        ("first turn", ["0 0 0"]),
        ("restart at a win", ["0 0 0", DEAL, "2 J2"]),
    ):
        start = time.perf_counter()
        with subprocess.Popen([python, "bot.zip"], cwd=folder, stdin=-1, stdout=-1) as bot:
            assert bot.stdin and bot.stdout  # noqa: PT018
            turns = {"requests": requests, "responses": ["PASS"] * (len(requests) - 1)}
            os.write(bot.stdin.fileno(), json.dumps(turns).encode() + b"\n")
            answer, seconds = json.loads(bot.stdout.readline()), time.perf_counter() - start
            peak = Path(f"/proc/{bot.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
            bot.kill()
        report(
            f"bundle of three, {name}",
            1000 * seconds,
            "ms",
            f"{int(peak) / 1024:.0f} MiB, {answer}",
        )


def main(records: tyro.conf.Positional[list[Path]], python: str = sys.executable) -> None:
    torch.set_num_threads(1)
    networks = [Network.preset("kdens3", seed) for seed in range(3)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        export(networks[0], folder / "numpy", "numpy")
        export(networks[0], folder / "torch", "torch")
        agents = {"numpy": Agent(folder / "numpy"), "torch": TorchAgent(folder / "torch")}
        members = {name: agent.members[0].forward for name, agent in agents.items()}
        speed(members, agreement(networks[0], members, records))
        export(networks, folder / "botzone", "botzone")
        bundle_limits(folder / "botzone", python)


if __name__ == "__main__":
    tyro.cli(main)
