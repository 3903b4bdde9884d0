"""What a policy would have done at a set's decisions."""

import dataclasses
from typing import Any

import jax
import numpy as np

from ..core import devices
from ..core.game import NeedsHistory
from ..core.trees import select
from ..hangzhou.hindsight import recalled
from .dataset import Dataset

_ROWS_AT_ONCE = 256  # on each device


def relabelled(data: Dataset, policy: Any) -> Dataset:
    """The same decisions with the policy's actions as labels. Their history stays as played."""
    action = actions_of(policy, data, np.arange(len(data))).astype(np.int16)
    return dataclasses.replace(data, rows=data.rows._replace(action=action))


def agreement(policy: Any, data: Dataset, rows: np.ndarray) -> float:
    return float((actions_of(policy, data, rows) == data.rows.action[rows]).mean())


def actions_of(policy: Any, data: Dataset, rows: np.ndarray) -> np.ndarray:
    opens = np.searchsorted(data.tables, data.tables)  # [games] its table's first
    shared = devices.replicate((policy, data.chronicles, opens))
    count, actions = jax.local_device_count() * _ROWS_AT_ONCE, []
    for first in range(0, len(rows), count):
        index = rows.take(range(first, first + count), mode="clip")
        mask = np.unpackbits(data.rows.mask[index], axis=1, count=len(data.game.action_kinds)) > 0
        actions.append(_act(shared, devices.split((select(data.rows, index), mask, index))))
    return np.concatenate([devices.join(part) for part in actions])[: len(rows)]


def _act_on_row(shared: Any, own: Any) -> jax.Array:
    (policy, chronicles, opens), (row, mask, number) = shared, own
    view = row.view
    if isinstance(policy, NeedsHistory):
        view = recalled(view, row.hindsight.seen, chronicles, row.game, opens[row.game])
    return policy(view, mask, jax.random.key(number))


_act = devices.parallel(jax.vmap(_act_on_row, (None, 0)))
