"""An iteration as two programs for each device: sample a batch, then learn from it."""

import dataclasses
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from ...arena.batch_policy import DevicePolicy
from ...core import devices
from ...core.backend import Array
from ...store.weights_file import VALUE_HEAD
from ..reinforce_config import STEPS_PER_GAME, BranchConfig, PolicyConfig, PpoConfig
from . import advantages
from .advantages import LossTargets
from .architecture import Params
from .batch import Batch, Counters, get_global_index
from .continuing_sampler import ContinuingSampler
from .minibatches import NO_MINIBATCH, Units, list_rows, plan_microbatches
from .objective import LossInputs, LossMetrics, Objective
from .sampler import Sampler, SamplerInputs

_PROBED_TABLES = 64  # whose rows measure an iteration's KL
_MAX_STEP_SCALE = 16  # of an iteration's step, to reach its KL


class TrainState(NamedTuple):
    iteration: Array  # int32[] how many are done
    params: Params
    adam: optax.ScaleByAdamState
    average: Params | None  # the moving average of `params`
    recent: tuple[Params, ...]  # [lag] earlier policies without a value head, oldest first
    past: tuple[Params, ...]  # the same, for the pool


class Constants(NamedTuple):
    """Arguments instead of compiled constants, so that runs share their programs."""

    start: Params
    frozen: tuple[Params, ...]
    others: tuple[DevicePolicy, ...]
    seed: Array
    learning_rate: Array
    anneal_rate: Array  # the share of the learning rate that each iteration removes


class Experience(NamedTuple):
    batch: Batch
    targets: LossTargets
    minibatches: Array  # int32[passes, rows]; with `kl`, the last pass is the probe's


class IterationMetrics(NamedTuple):
    """Over all devices."""

    losses: LossMetrics  # [epochs x updates]
    counters: Counters  # as float32, which cannot overflow
    probe_kl: Array  # with `kl`, the KL of the step before it was rescaled


def split_params(params: Params) -> tuple[Params, Params]:
    """The policy's, and those of an added value head."""
    head = {name: array for name, array in params.items() if name.startswith(VALUE_HEAD)}
    return {name: array for name, array in params.items() if name not in head}, head


@dataclasses.dataclass(frozen=True)
class SampleProgram:
    sampler: Sampler
    config: PolicyConfig

    def __call__(
        self, carry: Any, state: TrainState, constants: Constants
    ) -> tuple[Any, Experience]:
        lagged, *_ = *state.recent, state.params
        players = [state.params | own for own in (lagged, *state.past, *constants.frozen)]
        members = jax.tree.map(lambda *arrays: jnp.stack(arrays), *players)
        first_table = state.iteration * self.sampler.sizes.total_tables
        inputs = SamplerInputs(members, constants.others, constants.seed, first_table)
        batch, carry = self.sampler.sample_batch(inputs, carry)
        key = jax.random.fold_in(jax.random.key(constants.seed), state.iteration)
        return carry, self._assign_credit(batch, key)

    def _assign_credit(self, batch: Batch, key: jax.Array) -> Experience:
        config, table_count = self.config, self.sampler.sizes.total_tables
        assert config.updates
        if isinstance(config, BranchConfig):
            targets = advantages.compute_branch_targets(batch, config, self.sampler.source.longest)
            passes = [advantages.assign_roots_to_updates(batch, key, config.updates)]
        else:
            assert isinstance(config, PpoConfig)
            games_per_table = float(np.mean(config.length_ranges))
            if isinstance(self.sampler, ContinuingSampler):
                games_per_table = self.sampler.step_count / STEPS_PER_GAME
            targets = advantages.compute_ppo_targets(batch, config, table_count * games_per_table)
            passes = [
                advantages.assign_tables_to_updates(batch, own, table_count, config.updates)
                for own in jax.random.split(key, config.epochs)
            ]
        minibatches = [
            jnp.where(targets.weight > 0, epoch * config.updates + updates, NO_MINIBATCH)
            for epoch, updates in enumerate(passes)
        ]
        if config.kl:
            is_probe = batch.is_filled & (get_global_index(batch.labels.table) < _PROBED_TABLES)
            is_probe &= batch.labels.is_probe if batch.roots else True
            minibatches.append(jnp.where(is_probe, config.update_count, NO_MINIBATCH))
        return Experience(batch, targets, jnp.stack(minibatches))


@dataclasses.dataclass(frozen=True)
class UpdateProgram:
    objective: Objective
    config: PolicyConfig
    microbatch_units: int

    def __call__(
        self, state: TrainState, constants: Constants, experience: Experience, units: Units | None
    ) -> tuple[TrainState, IterationMetrics]:
        """`units` are a sequence model's packs."""
        config = self.config
        units = units or list_rows(experience.minibatches, experience.batch.legal_counts)
        plan = plan_microbatches(units, config.update_count + 1, self.microbatch_units)
        inputs = LossInputs(experience.batch, experience.targets, units.packs, constants.start)
        warm_up = jnp.minimum((state.iteration + 1) / (config.warm_up + 1), 1)
        rate_share = warm_up * (1 - constants.anneal_rate * state.iteration)

        def run_update(carry: Any, minibatch: jax.Array) -> tuple[Any, LossMetrics]:
            (params, adam), rate = carry, rate_share * constants.learning_rate
            sums = self.objective.sum_gradients(params, inputs, plan, minibatch)
            gradients, metrics = jax.lax.psum(sums, devices.AXIS)
            updated = self._apply_adam(params, adam, gradients, rate)
            # Without rows, momentum alone would move the weights.
            return optax.tree.where(metrics.rows > 0, updated, carry), metrics

        (params, adam), losses = jax.lax.scan(
            run_update, (state.params, state.adam), jnp.arange(config.update_count)
        )
        probe_kl = jnp.float32(0)
        if config.kl:
            ones = jnp.ones_like(inputs.targets.weight)
            is_probe = experience.minibatches[-1] != NO_MINIBATCH
            inputs = inputs._replace(targets=inputs.targets._replace(weight=ones * is_probe))
            sums = self.objective.sum_metrics(params, inputs, plan, config.update_count)
            sums = jax.lax.psum(sums, devices.AXIS)
            probe_kl = sums.sampling_kl / jnp.maximum(sums.rows, 1)
            # KL grows as the square of a small step.
            step_scale = rate_share * jnp.sqrt(config.kl / jnp.maximum(probe_kl, 1e-12))
            policies = split_params(params)[0], split_params(state.params)[0]
            params = params | optax.incremental_update(
                *policies, step_scale.clip(max=_MAX_STEP_SCALE)
            )
        counters = jax.tree.map(partial(jnp.asarray, dtype=jnp.float32), experience.batch.counters)
        metrics = IterationMetrics(losses, jax.lax.psum(counters, devices.AXIS), probe_kl)
        return self._finish_iteration(state, params, adam), metrics

    def _apply_adam(
        self, params: Params, adam: Any, gradients: Params, learning_rate: jax.Array
    ) -> tuple[Params, Any]:
        """An added value head has its own norm limit and learning rate."""
        clip = optax.clip_by_global_norm(self.config.max_norm)
        policy, head = (clip.update(own, optax.EmptyState())[0] for own in split_params(gradients))
        directions, adam = optax.scale_by_adam(eps=self.config.epsilon).update(policy | head, adam)
        head_rate = getattr(self.config, "value_rate", 0.0)
        rates = {name: head_rate if name in head else learning_rate for name in params}
        return {name: params[name] - rates[name] * directions[name] for name in params}, adam

    def _finish_iteration(self, state: TrainState, params: Params, adam: Any) -> TrainState:
        iteration, policy = state.iteration + 1, split_params(params)[0]
        # The decay starts low, or a short run's average would be mostly its initial weights.
        decay = jnp.minimum(getattr(self.config, "ema", 0.0), state.iteration / (iteration + 4))
        is_checkpoint = iteration % self.config.past_every == 0
        return TrainState(
            iteration,
            params,
            adam,
            state.average and optax.incremental_update(params, state.average, 1 - decay),
            (*state.recent, split_params(state.params)[0])[1:],
            optax.tree.where(is_checkpoint, (*state.past, policy)[1:], state.past),
        )
