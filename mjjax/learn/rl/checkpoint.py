"""The stored keys of an RL run's state. They are those of format version 1, and must not change."""

from collections.abc import Mapping

import jax
import numpy as np

from ...store.weights_file import VALUE_HEAD
from ..algorithm import STEP_KEY
from .architecture import Params
from .continuing_sampler import RunningTables
from .iteration import TrainState


def _get_keys(template: TrainState) -> TrainState:
    """A `TrainState` whose leaves are their stored keys."""

    def get_param_keys(params: Params, prefix: str) -> Params:
        """In `prefix`, {} stands for the part of the model."""
        return {
            name: "state-{}-{}-value".format(
                prefix.format("critic" if name.startswith(VALUE_HEAD) else "policy"),
                name.removeprefix(VALUE_HEAD).replace("/", "-"),
            )
            for name in params
        }

    params = template.params
    return TrainState(
        STEP_KEY,
        get_param_keys(params, "trained-{}"),
        template.adam._replace(
            count="state-optimisers-policy-1-count",
            mu=get_param_keys(params, "optimisers-{}-1-mu"),
            nu=get_param_keys(params, "optimisers-{}-1-nu"),
        ),
        template.average and get_param_keys(params, "average-{}"),
        tuple(get_param_keys(own, f"recent-{i}") for i, own in enumerate(template.recent)),
        tuple(get_param_keys(own, f"past-{i}") for i, own in enumerate(template.past)),
    )


def flatten_train_state(state: TrainState) -> dict[str, np.ndarray]:
    """Without the iteration, which is the checkpoint's step."""
    arrays = dict(zip(*map(jax.tree.leaves, (_get_keys(state), state)), strict=True))
    del arrays[STEP_KEY]
    return arrays


def unflatten_train_state(template: TrainState, arrays: Mapping[str, np.ndarray]) -> TrainState:
    def get_array(key: str, expected: np.ndarray) -> np.ndarray:
        if key not in arrays or arrays[key].shape != expected.shape:
            raise ValueError(f"the checkpoint has no {key} of shape {expected.shape}")
        return arrays[key].astype(expected.dtype)

    return jax.tree.map(get_array, _get_keys(template), template)


def flatten_tables(tables: RunningTables) -> dict[str, np.ndarray]:
    """By position, so that field names are no file format. A test pins the order."""
    return {f"tables-{index}": leaf for index, leaf in enumerate(jax.tree.leaves(tables))}


def unflatten_tables(
    template: RunningTables, arrays: Mapping[str, np.ndarray]
) -> RunningTables | None:
    """None for a checkpoint without tables, as 0.1.0's are."""
    if not any(key.startswith("tables-") for key in arrays):
        return None
    leaves = [arrays[key] for key in flatten_tables(template)]
    return jax.tree.unflatten(jax.tree.structure(template), leaves)
