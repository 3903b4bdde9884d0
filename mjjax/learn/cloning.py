"""Cloning and distillation. The set stays on the devices, which draw and observe their own batches.

Up to rounding, the numbers of devices and processes do not change the result.
"""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from ..core import devices
from ..core.errors import InputError
from ..core.game import NeedsHistory
from ..core.progress import Progress, unwatched
from ..nets.ensemble import masked_softmax
from ..nets.inputs import Inputs
from ..nets.transformer.config import TransformerConfig
from ..nets.transformer.model import Transformer
from ..store import schema
from ..store.network import Network, arrays_of
from .algorithm import MAX_STEPS_PER_CALL
from .cloning_config import CloningConfig
from .dataset import Dataset, planes_of
from .lessons import Lesson, RowLessons
from .losses import distillation_loss, hidden_count_loss, smoothed_cross_entropy
from .run import run_training
from .table_lessons import TableLessons
from .teachers import Teachers
from .validation import Marks, validation_metrics


class Weights(NamedTuple):
    params: nnx.State
    statistics: nnx.State  # BatchNorm's


class Learner(NamedTuple):
    weights: Weights
    average: Weights | None  # their EMA
    optimiser: optax.OptState

    @property
    def result(self) -> Weights:
        return self.average or self.weights


class Faculty(NamedTuple):
    """`Teachers`, on the device."""

    models: Sequence[Any]  # or policies
    shares: jax.Array  # [teachers]
    alpha: jax.Array


@dataclasses.dataclass(frozen=True)
class Course:
    """All that the compiled steps depend on. Runs of any seed, length and rate share them."""

    graph: nnx.GraphDef
    lessons: RowLessons | TableLessons
    config: CloningConfig

    def optimiser(self, rate: jax.Array | float) -> optax.GradientTransformation:
        config = self.config
        adamw = optax.adamw(lambda _: rate, eps=config.epsilon, weight_decay=config.weight_decay)
        return optax.chain(optax.clip_by_global_norm(config.clip), adamw) if config.clip else adamw

    def train(self, shared: Any, device: jax.Array, learner: Learner) -> tuple[Learner, jax.Array]:
        """Makes the updates from `start` up to `stop`, and returns each one's loss."""
        arrays, units, faculty, seed, start, stop, rates = shared

        def update(step: jax.Array, carry: tuple[Learner, jax.Array]) -> tuple[Learner, jax.Array]:
            key = jax.random.fold_in(jax.random.key(seed), step)
            lesson = self._draw(arrays, units, key, device)
            learner, loss = self._learn(carry[0], lesson, faculty, step, rates[step - start])
            return learner, carry[1].at[step - start].set(loss)

        return jax.lax.fori_loop(start, stop, update, (learner, jnp.zeros(MAX_STEPS_PER_CALL)))

    def mark(self, shared: Any, units: jax.Array) -> Marks:
        weights, arrays = shared
        lesson = self.lessons.gather(arrays, units)
        logits = self._logits(
            nnx.merge(self.graph, *weights, copy=True), lesson, self._inputs(lesson)
        )
        mask, action = lesson.masks(self.lessons.game), lesson.rows.action
        losses = jax.vmap(smoothed_cross_entropy, (0, 0, 0, None))(logits, mask, action, 0.0)
        chosen = jnp.where(mask, logits, -jnp.inf).argmax(1)
        return Marks(lesson.weight, losses, chosen, action, mask[:, :2])

    def _draw(self, arrays: Any, units: jax.Array, key: jax.Array, device: jax.Array) -> Lesson:
        """A device's share of the batch, which is drawn with replacement."""
        count, (drawing, renaming) = self.lessons.units, jax.random.split(key)
        indices = jnp.arange(count).reshape(jax.device_count(), -1)[device]  # in the whole batch
        drawn = jax.random.randint(drawing, (count,), 0, len(units))[indices]
        lesson = self.lessons.gather(arrays, units[drawn])
        if self.config.augment == "off":
            return lesson
        key_indices = indices * (self.config.augment == "exact")
        keys = jax.vmap(jax.random.fold_in, (None, 0))(renaming, key_indices)
        return self.lessons.augment(lesson, keys, self.config)

    def _learn(
        self,
        learner: Learner,
        lesson: Lesson,
        faculty: Faculty | None,
        step: jax.Array,
        rate: jax.Array,
    ) -> tuple[Learner, jax.Array]:
        (params, statistics), config = learner.weights, self.config
        share = lesson.weight / jnp.maximum(jax.lax.pmean(lesson.weight.sum(), devices.AXIS), 1e-9)
        seen = self._inputs(lesson)
        taught = faculty and (self._taught(faculty, lesson, seen), faculty.alpha)

        def mean_loss(params: nnx.State) -> tuple[jax.Array, nnx.State]:
            model = nnx.merge(self.graph, params, statistics, copy=True)
            return (share * self._losses(model, lesson, seen, taught)).sum(), nnx.state(
                model, nnx.BatchStat
            )

        (loss, statistics), gradient = jax.value_and_grad(mean_loss, has_aux=True)(params)
        loss, gradient = jax.lax.pmean((loss, gradient), devices.AXIS)
        changes, optimiser = self.optimiser(rate).update(gradient, learner.optimiser, params)
        weights = Weights(optax.apply_updates(params, changes), statistics)
        # The decay starts low, or a short run's average would be mostly its initial weights.
        decay = jnp.minimum(config.ema, (1 + step) / (10 + step))
        average = learner.average and optax.incremental_update(weights, learner.average, 1 - decay)
        return Learner(weights, average, optimiser), loss

    def _losses(self, model: Any, lesson: Lesson, seen: Inputs, taught: Any) -> jax.Array:
        """Each row's. `taught` is the teachers' distributions and their share, if there are any."""
        config, labels = self.config, (lesson.masks(self.lessons.game), lesson.rows.action)
        if isinstance(model, Transformer) and isinstance(self.lessons, TableLessons):
            logits, value, counts = self.lessons.outputs(
                model, lesson, seen.of(model), bool(config.recompute)
            )
            score, hidden = self.lessons.hidden_labels(lesson)
            others = config.value_weight * (value - score) ** 2 if config.value_weight else 0.0
            if config.count_weight:
                others += config.count_weight * jax.vmap(hidden_count_loss)(counts, hidden)
        else:
            logits, others = model(seen.of(model), training=True).logits, 0.0
        if taught is None:
            loss = partial(smoothed_cross_entropy, smoothing=config.smoothing)
            return jax.vmap(loss)(logits, *labels) + others
        loss = partial(distillation_loss, alpha=taught[1], smoothing=config.smoothing)
        return jax.vmap(loss)(logits, *labels, taught[0]) + others

    def _logits(self, model: Any, lesson: Lesson, seen: Inputs) -> jax.Array:
        if isinstance(model, Transformer) and isinstance(self.lessons, TableLessons):
            return self.lessons.outputs(model, lesson, seen.of(model)).logits
        return model(seen.of(model)).logits

    def _inputs(self, lesson: Lesson) -> Inputs:
        return Inputs(self.lessons.views(lesson), planes_of)

    def _taught(self, faculty: Faculty, lesson: Lesson, seen: Inputs) -> jax.Array:
        """The teachers' mean distribution [rows, actions]."""
        masks = lesson.masks(self.lessons.game)

        def opinion(teacher: Any) -> jax.Array:
            if isinstance(teacher, nnx.Module):
                return masked_softmax(self._logits(nnx.clone(teacher), lesson, seen), masks)
            chosen = jax.vmap(teacher)(
                seen.views, masks, jax.random.split(jax.random.key(0), len(masks))
            )
            return jax.nn.one_hot(chosen, masks.shape[1])

        opinions = jnp.stack([opinion(teacher) for teacher in faculty.models])
        return (faculty.shares[:, None, None] * opinions).sum(0)


@cache
def _programs(course: Course) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return devices.in_lockstep(course.train, donate_state=True), devices.parallel(course.mark)


class Cloning:
    """An `Algorithm` whose steps are minibatch updates."""

    best_metric = "validation_accuracy"
    compile_seconds = 0.0  # not measured apart from the first step

    def __init__(
        self, network: Network, data: Dataset, config: CloningConfig, teachers: Teachers | None
    ) -> None:
        members = teachers.members if teachers else []
        networks = [network, *(member for member in members if isinstance(member, Network))]
        for each in networks:
            data.check_network(each)
        if data.deals is None and len(networks) <= len(members):
            raise InputError("a set in kdens3's format has no views, which a policy needs to teach")
        config = _with_defaults(config, network)
        dtype = devices.activation_type(config.precision)
        graph, *state = nnx.split(network.module(devices.AXIS, dtype), nnx.Param, nnx.BatchStat)
        models = [
            m.folded().module(dtype=dtype) if isinstance(m, Network) else m.player for m in members
        ]
        by_table = isinstance(network.config, TransformerConfig) or any(
            isinstance(model, Transformer | NeedsHistory) for model in models
        )
        lessons, syllabus = (TableLessons if by_table else RowLessons).of(data, config)
        # Tables come in packs, whose number must be a multiple of all processes' devices.
        unit_count = lessons.units + -lessons.units % jax.device_count()
        lessons = dataclasses.replace(lessons, units=unit_count)
        arrays, training, self._validation = syllabus
        compiled = dataclasses.replace(config, seed=0, steps=1, warm_up=0, learning_rate=None)
        course, weights = Course(graph, lessons, compiled), Weights(*state)
        faculty = teachers and Faculty(
            models, jnp.array(teachers.shares), jnp.array(teachers.alpha)
        )

        self.config, self._network, self._lessons = config, network, lessons
        self.course, (self._train, self._mark) = course, _programs(course)
        self._shared = devices.replicate((arrays, training, faculty, np.uint32(config.seed)))
        self._device_indices = devices.make_device_indices()
        average = weights if config.ema else None
        self._initial_state = Learner(weights, average, course.optimiser(0.0).init(weights.params))

    def init_state(self) -> Learner:
        return devices.replicate_copy(self._initial_state)

    def export_state(self, learner: Learner) -> dict[str, np.ndarray]:
        return schema.flatten_state(learner, schema.CLONING_STATE_KEYS)

    def import_state(self, arrays: Mapping[str, np.ndarray]) -> Learner:
        learner = schema.unflatten_state(self._initial_state, arrays, schema.CLONING_STATE_KEYS)
        return devices.replicate_copy(learner)

    def get_inputs(self, start: int, stop: int) -> tuple[Any, ...]:
        """The `shared` argument of `Course.train`, on the devices."""
        rates = learning_rates(self.config, start + np.arange(MAX_STEPS_PER_CALL))
        return *self._shared, *devices.replicate((np.int32(start), np.int32(stop), rates))

    def run_steps(self, learner: Learner, start: int, stop: int) -> tuple[Learner, np.ndarray]:
        learner, losses = self._train(self.get_inputs(start, stop), self._device_indices, learner)
        return learner, jax.device_get(losses)[: stop - start]

    def evaluate_state(self, learner: Learner) -> dict[str, float]:
        batch = self._lessons.units // jax.process_count()
        units = np.pad(self._validation, (0, -len(self._validation) % batch), constant_values=-1)
        shared = learner.result, self._shared[0]
        marks = [self._mark(shared, devices.split(part)) for part in units.reshape(-1, batch)]
        return validation_metrics(self._lessons.game, [devices.join(part) for part in marks])

    def get_network(self, learner: Learner) -> Network:
        params, statistics = map(arrays_of, learner.result)
        return dataclasses.replace(self._network, arrays=params | statistics)


def learning_rates(config: CloningConfig, steps: np.ndarray) -> np.ndarray:
    """A linear rise, then a cosine to zero. optax's schedule would be compiled into the step."""
    assert config.learning_rate
    warm_up = min(config.warm_up, config.steps // 20)
    falling = (1 + np.cos(np.pi * (steps - warm_up) / (config.steps - warm_up))) / 2
    share = np.where(steps < warm_up, steps / max(warm_up, 1), falling)
    return (config.learning_rate * share).astype(np.float32)


def _with_defaults(config: CloningConfig, network: Network) -> CloningConfig:
    large = network.is_large
    return dataclasses.replace(
        config,
        learning_rate=config.learning_rate or (3e-4 if large else 4e-3),
        clip=config.clip or (1.0 if isinstance(network.config, TransformerConfig) else None),
        recompute=large if config.recompute is None else config.recompute,
    )


def clone(
    network: Network,
    data: Dataset,
    config: CloningConfig,
    out: Path,
    progress: Progress = unwatched,
    teachers: Teachers | None = None,
) -> Network:
    """Trains the network to make the set's decisions, or its teachers', and returns the latest.

    Called again with the same `out`, it resumes. Every process of a distributed run must call it.
    """
    cloning = Cloning(network, data, config, teachers)
    plan = {
        "method": "distill" if teachers else "bc",
        "init": network.digest,
        "data": data.digest,
        **(teachers.plan if teachers else {}),
        **schema.encode_fields(cloning.config, schema.CLONING_SETTING_KEYS),
    }
    return run_training(cloning, plan, "steps", config.save_every, out, progress)
