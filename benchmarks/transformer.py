"""The full-size Transformer's exports over a table of 18 games, on one core.

    python benchmarks/transformer.py

Each answer is timed, and its logits are compared with the Flax model's.
"""

from common import pin_to_one_core, report

pin_to_one_core()

import dataclasses
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from mjjax.deploy.export import export
from mjjax.deploy.parity import check_parity
from mjjax.deploy.portable import exported_agent
from mjjax.store.network import Network


class Timed:
    def __init__(self, agent: Any) -> None:
        self.agent, self.seconds = agent, list[float]()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.agent, name)

    def logits(self, view: Any) -> np.ndarray:
        start, logits = time.perf_counter(), self.agent.logits(view)
        self.seconds.append(time.perf_counter() - start)
        return logits


def main() -> None:
    network = Network.preset("hangzhou-52m")
    # A new network's gates are shut, which would hide its history from the comparison.
    gates = {n: np.ones_like(a) for n, a in network.arrays.items() if n.endswith("gate")}
    network = dataclasses.replace(network, arrays={**network.arrays, **gates})
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        export(network, folder, "numpy")
        with exported_agent(folder) as agent:
            gap = check_parity([network], timed := Timed(agent), games=18, every=8)
    seconds = np.array(timed.seconds)
    report(f"median of {len(seconds)} answers", 1000 * float(np.median(seconds)), "ms")
    report("slowest answer", 1000 * seconds.max(), "ms", f"logits within {gap:.2%} of Flax's")


if __name__ == "__main__":
    main()
