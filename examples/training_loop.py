"""A custom training loop: a tiny network learns a rule's moves from games played on the device."""

import jax
import jax.numpy as jnp
import optax

import mjjax

TABLES, STEPS = 64, 300
env = mjjax.auto_reset(mjjax.make("hangzhou"))
teacher = mjjax.load_player("rule:fast-hu", "hangzhou")
optimiser = optax.adam(1e-2)


def loss_of(weights, state, label):
    """For one table. The logits are linear in how many of each tile the seat holds."""
    hand = jax.nn.one_hot(env.view(state).counts, 5).ravel()
    logits = jnp.where(state.legal_action_mask, hand @ weights, -1e9)
    return -jax.nn.log_softmax(logits)[label]


def update(carry, key):
    weights, moments, state = carry
    keys = jax.random.split(key, TABLES)
    labels = jax.vmap(teacher)(jax.vmap(env.view)(state), state.legal_action_mask, keys)
    loss, gradient = jax.value_and_grad(
        lambda weights: jax.vmap(loss_of, (None, 0, 0))(weights, state, labels).mean()
    )(weights)
    changes, moments = optimiser.update(gradient, moments)
    return (weights + changes, moments, jax.vmap(env.step)(state, labels)), loss


@jax.jit
def train(key):
    dealing, playing = jax.random.split(key)
    state = jax.vmap(env.init)(jax.random.split(dealing, TABLES))
    weights = jnp.zeros((34 * 5, env.num_actions))
    start = weights, optimiser.init(weights), state
    return jax.lax.scan(update, start, jax.random.split(playing, STEPS))[1]


if __name__ == "__main__":
    losses = train(jax.random.key(0))
    print(f"loss: {losses[:20].mean():.2f} at first, {losses[-20:].mean():.2f} at the end")
