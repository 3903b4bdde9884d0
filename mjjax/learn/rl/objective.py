"""The clipped loss that both trainers share, summed over one device's microbatches."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ...arena.rows import Rows
from ...core.backend import Array
from ...core.choices import keep_slots
from ...core.tiles import unpack
from ...core.trees import select
from ...nets.inputs import Inputs
from ...nets.output import ModelOutput
from ..losses import clipped_loss, divergence, entropy
from ..packing import PADDING, Packs
from ..table_lessons import TableLessons
from .advantages import LossTargets
from .architecture import Architecture, Params
from .batch import Batch
from .exploration import Behaviour, log_q
from .minibatches import Microbatches


class LossMetrics(NamedTuple):
    """Sums over rows."""

    rows: Array
    loss: Array  # weighted
    entropy: Array
    sampling_kl: Array  # from the policy that sampled the batch
    anchor_kl: Array
    ratio_error: Array
    value_error: Array
    hand_error: Array


class LossInputs(NamedTuple):
    batch: Batch
    targets: LossTargets
    packs: Packs | None
    anchor: Params  # the starting policy


@dataclasses.dataclass(frozen=True)
class Objective:
    """All that the compiled loss depends on."""

    architecture: Architecture
    clip: float
    entropy_weight: float
    anchor_weight: float
    value_weight: float
    hand_weight: float
    recompute: bool
    lessons: TableLessons | None = None  # for a sequence model
    # For a model that scores slots: ascending widths; a microbatch runs the first that fits.
    slot_counts: tuple[int, ...] = ()

    def sum_gradients(
        self, params: Params, inputs: LossInputs, plan: Microbatches, minibatch: Array
    ) -> tuple[Params, LossMetrics]:
        legal_counts = inputs.batch.legal_counts

        def compute_at(slot_count: int | None, units: jax.Array) -> tuple[Params, LossMetrics]:
            return jax.grad(self._compute_loss, has_aux=True)(params, inputs, units, slot_count)

        def compute(units: jax.Array) -> tuple[Params, LossMetrics]:
            needed = jnp.where(units == PADDING, 0, legal_counts[units]).max()
            branches = [partial(compute_at, count) for count in self.slot_counts or [None]]
            return jax.lax.switch((needed > np.array(self.slot_counts)).sum(), branches, units)

        zeros = jax.tree.map(jnp.zeros_like, params), _make_zero_metrics()
        return _sum_over_microbatches(compute, zeros, plan, minibatch)

    def sum_metrics(
        self, params: Params, inputs: LossInputs, plan: Microbatches, minibatch: Array
    ) -> LossMetrics:
        def compute(units: jax.Array) -> LossMetrics:
            return self._compute_loss(params, inputs, units)[1]

        return _sum_over_microbatches(compute, _make_zero_metrics(), plan, minibatch)

    def _compute_loss(
        self, params: Params, inputs: LossInputs, units: jax.Array, slot_count: int | None = None
    ) -> tuple[jax.Array, LossMetrics]:
        rows, apply = self._prepare_inputs(inputs, units, slot_count)
        with jax.named_scope("network"):
            output = apply(params)
            anchor_logits = jax.lax.stop_gradient(
                apply(params | inputs.anchor).logits if self.anchor_weight else output.logits
            )
        by_row = (
            inputs.batch.decisions.behaviour,
            inputs.batch.labels.opponent_hands,
            inputs.targets,
        )
        behaviour, hands, targets = select(by_row, jnp.maximum(rows, 0))
        targets = targets._replace(weight=targets.weight * (rows != PADDING))
        metrics = jax.vmap(self._compute_row_loss)(output, anchor_logits, behaviour, hands, targets)
        metrics = jax.tree.map(lambda each: jnp.where(targets.weight > 0, each, 0).sum(), metrics)
        return metrics.loss, metrics

    def _prepare_inputs(
        self, inputs: LossInputs, units: jax.Array, slot_count: int | None
    ) -> tuple[jax.Array, Callable[[Params], ModelOutput]]:
        """The units' rows, and the model's outputs there as a function of its weights."""
        decisions, labels = inputs.batch.decisions, inputs.batch.labels
        indices, build_model = jnp.maximum(units, 0), self.architecture.build_model
        if (lessons := self.lessons) is None or inputs.packs is None:
            observations = select(decisions.observation, indices)
            observations = keep_slots(observations, slot_count) if slot_count else observations
            return units, lambda params: build_model(params)(observations)
        hindsight = labels.hindsight
        rows = Rows(decisions.observation, decisions.mask, hindsight.taken, labels.game, hindsight)
        lesson = lessons.gather((rows, inputs.batch.chronicles, inputs.packs), indices)
        requests = Inputs(lessons.views(lesson))

        def apply(params: Params) -> ModelOutput:
            model = build_model(params)
            return ModelOutput(
                *lessons.outputs(model, lesson, requests.of(model), self.recompute)[:2]
            )

        return jnp.where(
            units[:, None] == PADDING, PADDING, inputs.packs.rows[indices]
        ).ravel(), apply

    def _compute_row_loss(
        self,
        output: ModelOutput,
        anchor_logits: jax.Array,
        old: Behaviour,
        opponent_hands: Array,
        targets: LossTargets,
    ) -> LossMetrics:
        """-min(r A, clip(r) A) + scale (anchor KL - entropy H) + the weighted squared errors."""
        new, anchor = (
            log_q(logits, old.actions, old.temperature, old.tilt)
            for logits in (output.logits, anchor_logits)
        )
        # Padding pairs one row's logits with another's behaviour, which must not overflow.
        ratio = jnp.exp((new - old.log_q)[old.chosen] * (targets.weight > 0))
        value_error = hand_error = jnp.float32(0)
        if self.value_weight:
            value_error = (output.value - targets.value) ** 2
        if self.hand_weight:
            hand_error = ((output.opponent_hands - unpack(opponent_hands)) ** 2).mean()
        policy_entropy, anchor_kl = entropy(new), divergence(new, anchor)
        loss = (
            clipped_loss(ratio, targets.advantage, self.clip)
            + targets.scale
            * (self.anchor_weight * anchor_kl - self.entropy_weight * policy_entropy)
            + self.value_weight * value_error
            + self.hand_weight * hand_error
        )
        return LossMetrics(
            rows=jnp.float32(1),
            loss=targets.weight * loss,
            entropy=policy_entropy,
            sampling_kl=divergence(old.log_q, new),
            anchor_kl=anchor_kl,
            ratio_error=jnp.abs(ratio - 1),
            value_error=value_error,
            hand_error=hand_error,
        )


def _make_zero_metrics() -> LossMetrics:
    return LossMetrics(*jnp.zeros(len(LossMetrics._fields)))


def _sum_over_microbatches(
    compute: Callable[[jax.Array], Any], zeros: Any, plan: Microbatches, minibatch: Array
) -> Any:
    def add_microbatch(index: jax.Array, sums: Any) -> Any:
        return jax.tree.map(jnp.add, sums, compute(plan.units[index]))

    start, stop = plan.offsets[minibatch], plan.offsets[minibatch + 1]
    return jax.lax.fori_loop(start, stop, add_microbatch, zeros)
