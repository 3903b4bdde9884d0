"""What the samplers share: their sizes, their players and their empty lanes."""

import abc
import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ...arena.batch_policy import DevicePolicy
from ...arena.rollout import VmappedTables
from ...arena.tables import Lane, close_lane
from ...core.trees import make_zeros
from .architecture import Architecture, Params
from .batch import Batch
from .learner_policy import LearnerPolicy
from .pool import TableSource


class SamplerSizes(NamedTuple):
    """All but the first are per device."""

    total_tables: int
    tables: int
    lanes: int
    chunk: int  # decisions that the learner's network takes at once
    rows: int
    roots: int = 0
    tokens: int = 0  # in a seat's key/value cache


class SamplerInputs(NamedTuple):
    members: Params  # [players] the learner's weights, then others of its architecture
    others: tuple[DevicePolicy, ...]
    seed: jax.Array
    first_table: jax.Array  # the number of this iteration's first table


@dataclasses.dataclass(frozen=True)
class Sampler(abc.ABC):
    """All that a compiled rollout depends on."""

    source: TableSource
    architecture: Architecture
    sizes: SamplerSizes
    temperature: float  # at the tables; zero for references
    stores_opponent_hands: bool

    @property
    def env(self) -> VmappedTables:
        return VmappedTables(self.source.tables)

    @abc.abstractmethod
    def sample_batch(self, inputs: SamplerInputs, carry: Any) -> tuple[Batch, Any]:
        """One device's batch. `carry` is what outlives an iteration, if anything does."""

    def _get_learner(self, members: Params) -> LearnerPolicy:
        game = self.source.tables.game
        return LearnerPolicy(game, self.architecture, members, self.sizes.chunk)

    def make_idle_lanes(self) -> Lane:
        lane, _ = jax.eval_shape(self.source.start_table, jnp.uint32(0), jnp.int32(0))
        return close_lane(make_zeros(lane, self.sizes.lanes))
