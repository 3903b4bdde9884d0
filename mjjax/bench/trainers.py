"""The speeds of PPO and paired branches, once compiled."""

import time
from collections.abc import Iterator

from ..learn.reinforce import Reinforcement, RunState
from ..learn.reinforce_config import BRANCH_RECIPES, BranchConfig, PolicyConfig, PpoConfig
from ..store.network import Network
from .timing import Figure

_SMALL_RUNS: list[tuple[str, PolicyConfig]] = [
    ("mcr-compact", PpoConfig()),
    ("mcr-small", PpoConfig()),
    ("hangzhou-small", BranchConfig(tables=4)),
]
LARGE_RUNS: list[tuple[str, PolicyConfig]] = [
    ("mcr-compact", PpoConfig()),
    ("mcr-suits", PpoConfig()),
    ("kdens3", PpoConfig()),
    ("hangzhou-small", BRANCH_RECIPES["large"]),
]


def time_iterations(
    name: str, trainer: Reinforcement, state: RunState, seconds: float
) -> Iterator[Figure]:
    """Whole iterations, for at least `seconds`, from a `state` that has had one. It is consumed."""
    games = decisions = elapsed = 0.0
    start_time = time.perf_counter()
    while elapsed < seconds:
        state, metrics = trainer.update_weights(*trainer.sample_experience(state))
        games, decisions = games + metrics.counters.games, decisions + metrics.counters.rows
        elapsed = time.perf_counter() - start_time
    is_ppo = isinstance(trainer.config, PpoConfig)
    name = f"{'PPO' if is_ppo else 'branches'} with {name}, {trainer.config.tables:,} tables"
    yield Figure(name, float(games / elapsed), "games/s")
    if is_ppo:  # a branch's other decisions are not stored, and so not counted
        yield Figure(name, float(decisions / elapsed), "decisions/s")


def measure_reinforcement(is_large: bool, seconds: float) -> Iterator[Figure]:
    for preset, config in LARGE_RUNS if is_large else _SMALL_RUNS:
        trainer = Reinforcement(Network.preset(preset), config)
        state, _ = trainer.run_steps(trainer.init_state(), 0, 1)
        yield from time_iterations(preset, trainer, state, seconds)
