"""Players as `BatchPolicy`s: inside a compiled rollout, or as programs that the host queues."""

import dataclasses
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

from ..core import devices
from ..core.backend import rare
from ..core.batching import for_flagged
from ..core.game import Game, NeedsHistory, Policy
from ..core.tiles import SEATS
from ..core.trees import count_bytes, select
from .host_policy import HostPolicy
from .remembering import Remembering
from .tables import ILLEGAL, DecisionRequest

LanePlayer = Policy | HostPolicy | Remembering

FEW_LANES = 256  # on a device; they would leave most of a wide chunk empty
_LARGE_POLICY = 2_000_000  # weights; so costly that a half-empty chunk matters more than its width
_TOKENS_AT_ONCE = 16_384  # the same holds of long histories, which also outgrow a CPU's cache
_CPU_CACHES = 2 << 30  # bytes, over all devices


def needs_history(player: Any) -> bool:
    return isinstance(player, NeedsHistory | Remembering)


def is_pytree(player: Any) -> bool:
    return isinstance(player, Partial) or needs_history(player)


def as_pytree(player: Any) -> Any:
    return player if is_pytree(player) else Partial(player)


def select_action(policy: Policy, request: DecisionRequest) -> jax.Array:
    action = jnp.asarray(policy(request.view, request.mask, request.key), jnp.int32)
    return jnp.maximum(action, ILLEGAL)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class DevicePolicy:
    """A JAX player as a `BatchPolicy`, whose state is its key/value caches."""

    number: jax.Array  # int32[] its `DecisionRequest.player`
    weights: list[jax.Array]  # flat, because flattening a Flax module at every call is slow
    structure: Any = dataclasses.field(metadata={"static": True})
    chunk_size: int = dataclasses.field(metadata={"static": True})  # lanes at once, on a CPU

    @classmethod
    def from_player(
        cls, number: int, player: Any, lane_count: int, token_capacity: int
    ) -> "DevicePolicy":
        """`lane_count` is per device, and `token_capacity` per seat."""
        weights, structure = jax.tree.flatten(as_pytree(player))
        is_large = sum(map(np.size, weights)) > _LARGE_POLICY
        chunk_size = 16 if is_large or lane_count <= FEW_LANES else 64
        if isinstance(player, Remembering):
            while chunk_size > 8 and (is_large or chunk_size * token_capacity > _TOKENS_AT_ONCE):
                chunk_size //= 2
        return cls(np.int32(number), weights, structure, chunk_size)  # type: ignore[arg-type]

    @property
    def player(self) -> Any:
        return jax.tree.unflatten(self.structure, self.weights)

    def init_state(
        self, lane_count: int, token_capacity: int, stored_tokens: int | None = None
    ) -> list[Any]:
        if not isinstance(player := self.player, Remembering):
            return []
        return player.caches(SEATS * lane_count, token_capacity, stored_tokens)

    def select_actions(
        self, state: Any, requests: DecisionRequest, actions: jax.Array
    ) -> tuple[jax.Array, Any]:
        flags = requests.player == self.number
        if not isinstance(player := self.player, Remembering):

            def select_in_lane(flag: jax.Array, request: Any, action: jax.Array) -> jax.Array:
                return rare(flag, select_action, (player, request), action, self.chunk_size)

            return jax.vmap(select_in_lane)(flags, requests, actions), state

        def select_in_chunk(lanes: jax.Array, carry: Any) -> tuple[jax.Array, Any]:
            (actions, caches), chunk = carry, select(requests, lanes)
            seats, is_first = SEATS * lanes + chunk.view.seat, chunk.count < SEATS
            # Flax requires its modules to be created inside the loop that runs them.
            chosen, caches = self.player.act(caches, seats, chunk.view, chunk.mask, is_first)
            return actions.at[lanes].set(chosen), caches

        return for_flagged(flags, select_in_chunk, (actions, state), self.chunk_size)


_select_on_devices = devices.parallel(
    lambda policy, own, state: policy.select_actions(state, *own), in_place=True
)


@dataclasses.dataclass(frozen=True)
class PolicyGroup:
    """Players of one structure as a `BatchPolicy` for the host, on arrays [devices, lanes].

    They share one compiled program, and their caches too, since a seat has one player at a time.
    """

    game: Game
    members: Mapping[int, DevicePolicy | HostPolicy]  # by player number
    needs_history: bool

    def init_state(self, lanes_per_device: int, token_capacity: int) -> Any:
        first = next(iter(self.members.values()))
        if isinstance(first, HostPolicy) or not self.needs_history:
            return []
        init = devices.parallel(lambda own, _: own.init_state(lanes_per_device, token_capacity))
        return init(first, np.arange(jax.local_device_count()))

    def restrict_to(self, numbers: Collection[int]) -> "PolicyGroup":
        members = {number: own for number, own in self.members.items() if number in numbers}
        return dataclasses.replace(self, members=members)

    def select_actions(
        self, state: Any, requests: DecisionRequest, actions: jax.Array
    ) -> tuple[jax.Array, Any]:
        if not self.needs_history:  # so that the program is the same beside any other player
            requests = requests._replace(view=self.game.annals.forget(requests.view))
        for number, member in self.members.items():
            if isinstance(member, HostPolicy):
                actions = _select_on_host(number, member, requests, actions)
            else:
                actions, state = _select_on_devices(member, (requests, actions), state)
        return actions, state


def group_players(
    game: Game, players: Mapping[int, LanePlayer], lanes_per_device: int, token_capacity: int
) -> list[PolicyGroup]:
    groups: dict[Any, dict[int, DevicePolicy | HostPolicy]] = {}
    for number, player in players.items():
        if isinstance(player, HostPolicy):
            groups.setdefault(None, {})[number] = player
        else:
            policy = DevicePolicy.from_player(number, player, lanes_per_device, token_capacity)
            groups.setdefault(policy.structure, {})[number] = devices.replicate(policy)
    return [
        PolicyGroup(game, members, needs_history(players[min(members)]))
        for members in groups.values()
    ]


def limit_lane_count(
    players: Mapping[int, LanePlayer], token_capacity: int, lane_count: int
) -> int:
    """At most `lane_count`, and few enough that every seat's caches fit in memory."""
    cached = {jax.tree.structure(p): p for p in players.values() if isinstance(p, Remembering)}
    lane_bytes = count_bytes(
        [jax.eval_shape(partial(p.caches, SEATS, token_capacity)) for p in cached.values()]
    )
    device_count = jax.local_device_count()
    budget = _CPU_CACHES // device_count if devices.on_cpu() else devices.memory() // 3
    fitting = max(budget // max(lane_bytes, 1), 1)
    return min(lane_count, device_count << fitting.bit_length() - 1)


def _select_on_host(
    number: int, player: HostPolicy, requests: DecisionRequest, actions: Any
) -> jax.Array:
    lanes = np.flatnonzero(devices.join(requests.player) == number)
    if not len(lanes):
        return actions
    requests, selected = devices.join(requests), devices.join(actions).copy()
    for lane in lanes:
        selected[lane] = player.answer(select(requests, lane))
    return jax.device_put(devices.split(selected), actions.sharding)
