"""Branching from a position: every legal action is played out, on the position's own wall."""

import jax
import jax.numpy as jnp

import mjjax
from mjjax.hangzhou.actions import describe

env = mjjax.make("hangzhou", stable_wall=True)
policy = mjjax.load_player("rule:fast-hu", "hangzhou")


def play_out(state, action, key):
    """The four scores after this action. A state is a value, so every branch has its own copy."""

    def step(state):
        return env.step(state, policy(env.view(state), state.legal_action_mask, key))

    return jax.lax.while_loop(
        lambda state: ~state.terminated, step, env.step(state, action)
    ).rewards


if __name__ == "__main__":
    key = jax.random.key(7)
    state = env.init(key)
    print(mjjax.show(env, state, seat=0))
    actions = jnp.flatnonzero(state.legal_action_mask)
    scores = jax.jit(jax.vmap(play_out, (None, 0, None)))(state, actions, key)
    # These are in hindsight: the seat cannot know this wall.
    for action, score in zip(actions.tolist(), scores[:, 0].tolist()):
        print(f"{describe(action)}: {score:+.0f}")
