"""How much pairing, and each option of `train branch`, cuts the noise.

    python benchmarks/variance.py NETWORK

The *noise scale* is the number of games at which a gradient's noise is as large as its mean. It is
estimated from the gradients of groups of tables, so it is itself rough.
"""

import dataclasses
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import tyro
from jax.flatten_util import ravel_pytree

from mjjax import use_machine
from mjjax.core import devices
from mjjax.learn.reinforce import Reinforcement
from mjjax.learn.reinforce_config import BranchConfig
from mjjax.learn.rl.advantages import compute_branch_targets
from mjjax.learn.rl.batch import NO_ROOT, Batch, get_global_index
from mjjax.learn.rl.iteration import Experience
from mjjax.learn.rl.minibatches import NO_MINIBATCH, list_rows, plan_microbatches
from mjjax.learn.rl.objective import LossInputs
from mjjax.nets.output import VALUE_UNIT
from mjjax.store.specs import load_network

GROUPS = 32


def assign_groups(trainer: Reinforcement, is_paired: bool, batch: Batch) -> Experience:
    """With a group of tables as each minibatch. Unpaired, every reference scores zero, the mean."""
    assert batch.results
    assert isinstance(trainer.config, BranchConfig)
    longest = trainer.sampler.source.longest
    is_scored = is_paired | (jnp.arange(len(batch.results.fan)) >= len(batch.lengths) * longest)
    results = batch.results._replace(changes=batch.results.changes * is_scored[:, None])
    targets = compute_branch_targets(batch._replace(results=results), trainer.config, longest)
    groups = get_global_index(batch.labels.table) % GROUPS
    return Experience(batch, targets, jnp.where(targets.weight > 0, groups, NO_MINIBATCH)[None])


def compute_group_gradients(trainer: Reinforcement, experience: Experience) -> np.ndarray:
    """[GROUPS, parameters] at the starting weights."""
    units = capacity = None
    if trainer.pack_planner:
        units, capacity = trainer.pack_planner.plan_packs(experience.batch, experience.minibatches)
    program = trainer.get_update_program(capacity)

    def compute(params: Any, experience: Experience, units: Any) -> jax.Array:
        units = units or list_rows(experience.minibatches)
        plan = plan_microbatches(units, GROUPS, program.microbatch_units)
        inputs = LossInputs(experience.batch, experience.targets, units.packs, params)
        sum_gradients = partial(program.objective.sum_gradients, params, inputs, plan)
        return jax.lax.map(lambda n: ravel_pytree(sum_gradients(n)[0])[0], jnp.arange(GROUPS))

    params = trainer.init_state().train.params
    return np.asarray(devices.parallel_over_processes(compute)(params, experience, units)).sum(0)


def measure(name: str, trainer: Reinforcement, batch: Batch, is_paired: bool) -> None:
    experience = devices.parallel_over_processes(partial(assign_groups, trainer, is_paired))(batch)
    gradients = compute_group_gradients(trainer, experience)
    noise = gradients.var(0, ddof=1).sum()
    signal = (gradients.mean(0) ** 2).sum() - noise / GROUPS
    batch, targets, _ = jax.device_get(experience)
    deviates = (batch.labels.root != NO_ROOT) & batch.decisions.is_non_greedy
    points, games = VALUE_UNIT * targets.advantage[deviates], batch.counters.games.sum()
    fourfold = gradients.reshape(-1, 4, gradients.shape[1]).mean(1).var(0, ddof=1).sum() / noise
    scale = f"{noise / signal * games / GROUPS:,.0f}" if signal > noise / GROUPS else "too many"
    print(
        f"{name}: advantage variance {points.var():.0f} over {len(points):,} deviations in "
        f"{games:,} games; noise scale {scale} games; a batch four times as large has "
        f"{fourfold:.2f} of the variance",
        flush=True,
    )


def measure_step_sizes(name: str, trainer: Reinforcement, prober: Reinforcement) -> None:
    """`prober` has a KL target and a rate near zero, so it measures the weights as given."""
    state, divergences = trainer.init_state(), []
    for _ in range(6):
        _, probed = prober.sample_experience(state)
        state, _ = trainer.update_weights(*trainer.sample_experience(state))
        divergences.append(
            prober.update_weights(devices.shard_to_devices(jax.device_get(state)), probed)[
                1
            ].probe_kl
        )
    low, high = min(divergences), max(divergences)
    print(f"{name}: an iteration's KL is from {low:.1e} to {high:.1e}", flush=True)


def main(spec: tyro.conf.Positional[str], tables: int = 256) -> None:
    use_machine()
    network, best = load_network(spec), BranchConfig(tables=tables)
    for name, changes in (
        ("the root alone", {"stable_wall": False}),
        ("the whole branch, stable wall", {"credit": "branch"}),
        ("the root alone, stable wall", {}),
    ):
        trainer = Reinforcement(network, dataclasses.replace(best, **changes))
        batch = trainer.sample_experience(trainer.init_state())[1].batch
        if not trainer.config.stable_wall:
            measure(f"{name}, unpaired", trainer, batch, is_paired=False)
        measure(name, trainer, batch, is_paired=True)
    with_kl = dataclasses.replace(best, kl=0.01)
    prober = Reinforcement(network, dataclasses.replace(with_kl, learning_rate=1e-30))
    measure_step_sizes("a fixed rate", trainer, prober)
    measure_step_sizes("--kl 0.01", Reinforcement(network, with_kl), prober)


if __name__ == "__main__":
    tyro.cli(main)
