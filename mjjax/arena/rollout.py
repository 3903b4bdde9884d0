"""The one loop that plays tables: for PPO, paired branches, data generation and tournaments."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import jax

from .tables import DecisionRequest, Tables


class BatchEnv(Protocol):
    """Steps every lane's table at once."""

    def get_requests(self, lanes: Any) -> tuple[DecisionRequest, jax.Array]:
        """Each lane's request, and the action to take where it has no choice."""

    def advance(self, lanes: Any, actions: jax.Array) -> Any: ...


class BatchPolicy(Protocol):
    """Decides in the lanes whose request names it. It never receives hidden tiles."""

    def select_actions(
        self, state: Any, requests: DecisionRequest, actions: jax.Array
    ) -> tuple[jax.Array, Any]:
        """`actions` [lanes] with its own lanes' entries replaced, and its next state."""


class RolloutState(NamedTuple):
    lanes: Any  # the `BatchEnv`'s
    policy_states: tuple[Any, ...]
    extras: Any = ()  # owned by `reset_fn` and `record_fn`


class Step(NamedTuple):
    before: RolloutState
    requests: DecisionRequest  # [lanes]
    actions: jax.Array  # int32[lanes]
    after: RolloutState


ResetFn = Callable[[RolloutState], RolloutState]
RecordFn = Callable[[Step], tuple[RolloutState, Any]]  # the next state, and the step's output
LoopFn = Callable[..., tuple[RolloutState, Any]]  # with the signature of `jax.lax.scan`


class VmappedTables(NamedTuple):
    """The `BatchEnv` of a compiled rollout, whose lanes are a `Lane` [lanes]."""

    tables: Tables

    def get_requests(self, lanes: Any) -> tuple[DecisionRequest, jax.Array]:
        return jax.vmap(self.tables.get_request)(lanes)

    def advance(self, lanes: Any, actions: jax.Array) -> Any:
        return jax.vmap(self.tables.advance)(lanes, actions)


def collect_rollout(
    env: BatchEnv,
    policies: Sequence[BatchPolicy],
    state: RolloutState,
    step_count: int | None,
    record_fn: RecordFn,
    reset_fn: ResetFn = lambda state: state,
    loop_fn: LoopFn = jax.lax.scan,
) -> tuple[RolloutState, Any]:
    """Plays `step_count` steps, and returns the last state and the outputs of `record_fn`.

    Before each step, `reset_fn` may start new tables in idle lanes.
    """

    def run_step(state: RolloutState, _: None) -> tuple[RolloutState, Any]:
        state = reset_fn(state)
        requests, actions = env.get_requests(state.lanes)
        policy_states = list(state.policy_states)
        for index, policy in enumerate(policies):
            actions, policy_states[index] = policy.select_actions(
                policy_states[index], requests, actions
            )
        after = RolloutState(env.advance(state.lanes, actions), tuple(policy_states), state.extras)
        return record_fn(Step(state, requests, actions, after))

    return loop_fn(run_step, state, None, step_count)


def loop_in_python(
    run_step: Callable[..., Any], state: RolloutState, _: None, step_count: int
) -> tuple[RolloutState, list[Any]]:
    """A `LoopFn` for separately compiled policies, or ones that run on the host."""
    outputs = []
    for _index in range(step_count):
        state, output = run_step(state, None)
        outputs.append(output)
    return state, outputs


def loop_while(condition: Callable[[RolloutState], jax.Array]) -> LoopFn:
    """A compiled `LoopFn` with no fixed length, and so no outputs."""

    def loop(run_step: Callable[..., Any], state: RolloutState, *_: None) -> Any:
        return jax.lax.while_loop(condition, lambda state: run_step(state, None)[0], state), None

    return loop
