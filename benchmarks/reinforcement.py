"""Where an iteration of a trainer spends its time, and how many games it plays a second.

    python benchmarks/reinforcement.py ppo new:mcr-small --tables 512

It runs on one core. The second iteration is timed, and the third traced: an operation counts as
the network's if its code stands in that scope. A trace of many tables needs much memory.
"""

from common import pin_to_one_core, report

pin_to_one_core()

import dataclasses
import re
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any, Literal

import jax
import tyro

from mjjax.learn.reinforce import Reinforcement
from mjjax.learn.reinforce_config import BRANCH_RECIPES, BranchConfig, PpoConfig
from mjjax.store.specs import load_network

CONFIGS = {"ppo": PpoConfig(), "branch": BranchConfig(), "report": BRANCH_RECIPES["report"]}
_INSTRUCTION = re.compile(r'%(\S+) = .*? ([\w-]+)\(.*op_name="([^"]*)"')


def scopes() -> dict[tuple[str, str], str]:
    """The name stack of each operation that is not a loop or a call, by program and name."""
    found = {}
    for executable in jax.devices()[0].client.live_executables():
        for module in executable.hlo_modules():
            for name, kind, stack in _INSTRUCTION.findall(module.to_string()):
                if kind not in ("while", "conditional", "call"):
                    found[module.name, name] = stack
    return found


def traced(work: Any) -> tuple[float, Counter[str]]:
    """Seconds in all, and by name stack."""
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with tempfile.TemporaryDirectory() as scratch:
        with jax.profiler.trace(scratch, profiler_options=options):
            began = time.perf_counter()
            jax.block_until_ready(work())
            wall = time.perf_counter() - began
        profile = jax.profiler.ProfileData.from_file(str(next(Path(scratch).rglob("*.xplane.pb"))))
    stacks, seconds = scopes(), Counter[Any]()
    for event in (e for plane in profile.planes for line in plane.lines for e in line.events):
        if stack := stacks.get((dict(event.stats).get("hlo_module", ""), event.name)):
            seconds[stack] += event.duration_ns / 1e9
    return wall, seconds


def main(
    method: tyro.conf.Positional[Literal["ppo", "branch", "report"]],
    spec: tyro.conf.Positional[str],
    tables: int | None = None,
    lengths: tuple[str, ...] = ("1",),
    top: int = 0,
) -> None:
    """`top` lists so many of the costliest operations."""
    config = CONFIGS[method]
    config = dataclasses.replace(config, tables=tables or config.tables, lengths=lengths)
    trainer = Reinforcement(load_network(spec), config)
    state, _ = trainer.run_steps(trainer.init_state(), 0, 1)
    start_time = time.perf_counter()
    state, (_, counters, _) = trainer.update_weights(*trainer.sample_experience(state))
    wall, useful = (
        time.perf_counter() - start_time,
        counters.active_lane_steps / counters.lane_steps,
    )
    note = f"{wall:.1f} s an iteration, {useful:.0%} useful lane steps"
    name = f"{method}, {spec}, {trainer.config.tables} tables"
    report(name, float(counters.games / wall), "games/s", note)

    whole, seconds = traced(lambda: trainer.run_steps(state, 2, 3))
    inside = sum(s for name, s in seconds.items() if name.rfind("network") > name.rfind("features"))
    # Tracing slows small operations, the network's too, so the truth lies between these.
    note = f"at most, and at least {max(1 - inside / wall, 0):.0%}"
    report("outside the network", 100 * (1 - inside / whole), "%", note)
    for stack, taken in seconds.most_common(top):
        print(f"{taken:7.3f} s  {stack[-130:]}")


if __name__ == "__main__":
    tyro.cli(main)
