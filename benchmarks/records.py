"""`mjjax data` on a corpus as large as the official one, and fan counting, on one core.

    pip install -e ".[bench]" && python benchmarks/records.py RECORDS.txt [GAMES]

The corpus is the given dataset text repeated. Times are of the whole command, with compilation.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import pin_to_one_core, report

pin_to_one_core()

import jax
import numpy as np
from MahjongGB import MahjongFanCalculator

from mjjax.bench.timing import rate
from mjjax.core import moves, tiles
from mjjax.core.trees import select
from mjjax.learn.sources import from_records
from mjjax.mcr import actions, rules
from mjjax.mcr.fan import total_fan
from mjjax.mcr.notation import TILE_NAMES


def time_data(sample: Path, games: int) -> None:
    found = ["Match" + game for game in sample.read_text(encoding="utf-8").split("Match")[1:]]
    with tempfile.TemporaryDirectory() as folder:
        with open(Path(folder, "data.txt"), "w", encoding="utf-8") as corpus:
            corpus.writelines(found[number % len(found)] for number in range(games))
        for options in ([], ["--layout", "kdens3"]):
            command = [
                sys.executable,
                "-m",
                "mjjax",
                "data",
                "data.txt",
                "--out",
                f"set{len(options)}.npz",
                *options,
            ]
            start = time.perf_counter()
            child = subprocess.Popen(
                command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - start
            assert status == 0
            note = f"{seconds:.0f} s for {games:,} games, {usage.ru_maxrss / 2**20:.1f} GiB at most"
            report(" ".join(["mjjax data", *options]), games / seconds, "games/s", note)


def time_fan(sample: Path) -> None:
    """Both calculators score the sample's winning hands."""
    found = from_records([sample], print).rows
    wins = jax.device_get(jax.vmap(rules.win_of)(select(found, found.action == actions.WIN).view))
    kinds, calls = {moves.CHOW: "CHI", moves.PUNG: "PENG"}, []
    for hand, tile, meld_kinds, meld_tiles, *rest in zip(*wins):
        packs = tuple(
            (kinds.get(kind, "GANG"), TILE_NAMES[named], int(kind != moves.CONCEALED_KONG))
            for kind, named in zip(meld_kinds, meld_tiles)
            if kind
        )
        held = tuple(np.repeat(TILE_NAMES, tiles.unpack(hand)).tolist())
        calls.append((packs, held, TILE_NAMES[tile], 0, *(value.item() for value in rest)))
    theirs = rate(lambda: len([MahjongFanCalculator(*call) for call in calls]))
    batch = jax.device_put(select(wins, np.arange(4096) % len(calls)))
    score = jax.jit(jax.vmap(total_fan))
    score(batch)
    ours = rate(lambda: len(np.asarray(score(batch))))
    report("PyMahjongGB", theirs, "hands/s")
    report("mjjax fan counting, 4,096 at a time", ours, "hands/s", f"{ours / theirs:.1f} x")


if __name__ == "__main__":
    time_data(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 98_209)
    time_fan(Path(sys.argv[1]))
