"""The `BatchPolicy` of the learner and of the opponents that share its architecture."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ...arena import caches
from ...arena.tables import OVERFLOW, DecisionRequest
from ...core.backend import Array, lookup, rare, running_count, when
from ...core.batching import update_flagged_lanes
from ...core.choices import SLOTS, list_actions
from ...core.game import Game
from ...core.tiles import SEATS
from ...core.trees import make_zeros, put, select
from ...nets.inputs import Inputs
from . import exploration
from .architecture import Architecture, Params
from .exploration import Behaviour
from .pool import LEARNER


class Exploration(NamedTuple):
    """How the learner acts in a lane. Its other decisions take the argmax and are not stored."""

    seats: Array  # bool[4] whose decisions are sampled and stored
    temperature: Array  # [] zero for the argmax
    stream: Array  # int32[] separates the random numbers of branches at one position
    tilt_weight: Array = None  # [] of the game's guide, if any branch uses it
    profile: Any = ()  # the guide's state


class Decision(NamedTuple):
    observation: Any  # for a sequence model, the view without its history
    mask: Array  # uint8[actions / 8] for a sequence model
    behaviour: Behaviour
    value: Array  # [] None without a value head
    is_non_greedy: Array


class LearnerState(NamedTuple):
    exploration: Exploration  # [lanes]
    cache: caches.Cache | None
    decisions: Decision  # [row capacity] in order of time
    row_count: Array  # [] including rows beyond the capacity, which are dropped
    is_stored: Array  # bool[lanes] of the latest step
    rows: Array  # int32[lanes] where its decision went; otherwise the capacity


@dataclasses.dataclass(frozen=True)
class LearnerPolicy:
    game: Game
    architecture: Architecture
    members: Params  # each array leads with the player number
    chunk_size: int  # decisions that the network takes at once

    def make_cache(
        self, lane_count: int, token_capacity: int, stored_tokens: int
    ) -> caches.Cache | None:
        model = self.architecture.build_model(select(self.members, 0))
        return caches.empty_cache(model, SEATS * lane_count, token_capacity, stored_tokens)

    def make_buffer(
        self,
        requests: DecisionRequest,
        exploration: Exploration,
        cache: caches.Cache | None,
        row_capacity: int,
    ) -> Decision:
        """The other arguments give only shapes."""
        # A chunk of the usual size, so that the jitted parts of its trace are reused.
        lanes = jnp.zeros(min(self.chunk_size, len(requests.count)), jnp.int32)
        inputs = *select((requests, exploration), lanes), lanes > 0
        arguments = select(self.members, 0), cache, lanes, *inputs
        row = jax.eval_shape(lambda *given: select(self._decide_in_lanes(*given)[2], 0), *arguments)
        return make_zeros(row, row_capacity)

    def init_state(
        self, exploration: Exploration, cache: caches.Cache | None, buffer: Decision
    ) -> LearnerState:
        zeros = jnp.zeros_like(exploration.stream)
        return LearnerState(exploration, cache, buffer, jnp.int32(0), zeros > 0, zeros)

    def select_actions(
        self, state: LearnerState, requests: DecisionRequest, actions: jax.Array
    ) -> tuple[jax.Array, LearnerState]:
        row_capacity, settings = len(state.decisions.is_non_greedy), state.exploration
        is_stored = (requests.player == LEARNER) & jax.vmap(lookup)(
            settings.seats, requests.view.seat
        )
        rows = jnp.where(is_stored, state.row_count + running_count(is_stored) - 1, row_capacity)

        def run_member(number: Any, carry: Any) -> Any:
            params = select(self.members, number)

            def run_chunk(lanes: jax.Array, carry: Any) -> Any:
                by_lane, cache, decisions = carry
                inputs = select((requests, settings, is_stored), lanes)
                outputs, cache, new = self._decide_in_lanes(params, cache, lanes, *inputs)
                return put(by_lane, lanes, outputs), cache, put(decisions, rows[lanes], new)

            flags = requests.player == number
            return update_flagged_lanes(flags, run_chunk, carry, self.chunk_size)

        member_count = len(jax.tree.leaves(self.members)[0])
        carry = (actions, settings.profile), state.cache, state.decisions
        (actions, profile), cache, decisions = jax.lax.fori_loop(0, member_count, run_member, carry)
        settings = settings._replace(profile=profile)
        row_count = state.row_count + is_stored.sum(dtype=jnp.int32)
        return actions, LearnerState(settings, cache, decisions, row_count, is_stored, rows)

    def _decide_in_lanes(
        self,
        params: Params,
        cache: caches.Cache | None,
        lanes: jax.Array,
        requests: DecisionRequest,
        settings: Exploration,
        is_stored: jax.Array,
    ) -> tuple[tuple[jax.Array, Any], caches.Cache | None, Decision]:
        """For some lanes: their actions and profiles, the cache, and the rows to store."""
        model, inputs = self.architecture.build_model(params), Inputs(requests.view)
        seats, is_first = SEATS * lanes + requests.view.seat, requests.count < SEATS
        observation, mask = inputs.of(model), None
        with jax.named_scope("network"):
            output, cache = caches.consult(model, cache, seats, inputs, requests.mask, is_first)
        behaviour, is_non_greedy, profile = jax.vmap(self._sample_action)(
            requests, output.logits, settings, is_stored
        )
        actions = jax.vmap(lookup)(behaviour.actions, behaviour.chosen).astype(jnp.int32)
        with jax.named_scope("network"):
            cache = caches.took(model, cache, seats, requests.view, actions)
        if self.architecture.is_sequence_model:
            observation = self.game.annals.forget(requests.view)
            mask = jnp.packbits(requests.mask, axis=1)
        decision = Decision(observation, mask, behaviour, output.value, is_non_greedy)
        actions = jnp.where(caches.overflowed(cache, seats), OVERFLOW, actions)
        return (actions, profile), cache, decision

    def _sample_action(
        self, request: DecisionRequest, logits: jax.Array, settings: Exploration, samples: jax.Array
    ) -> tuple[Behaviour, jax.Array, Any]:
        legal, guide = list_actions(request.mask), self.game.guide
        tilt, profile = jnp.zeros(SLOTS), settings.profile
        if is_guided := guide and settings.tilt_weight is not None:
            weight, arguments = samples * settings.tilt_weight, (profile, request.view, legal)
            scores, profile = rare(weight > 0, guide.advise, arguments, (tilt, profile), 16)
            tilt = weight * exploration.rank_bias(scores, legal >= 0)
        key = jax.random.fold_in(request.key, settings.stream)
        behaviour = exploration.sample(key, logits, legal, samples * settings.temperature, tilt)
        if guide and is_guided:
            profile = when(samples, guide.note(profile, legal[behaviour.chosen]), profile)
        return behaviour, behaviour.chosen != exploration.best_slot(logits, legal), profile
