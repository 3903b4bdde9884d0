"""Writing a policy: one in plain Python and one in JAX, which then meet in a duel."""

import jax.numpy as jnp

from mjjax.arena.tournament import duel
from mjjax.hangzhou.actions import FIRST_DISCARD, WIN
from mjjax.hangzhou.game import HANGZHOU
from mjjax.hangzhou.notation import WILD


def careless(view):
    """Plain Python takes one seat's view, as numpy arrays."""
    return WIN if WIN in view.legal_actions else view.random.choice(view.legal_actions)


def tidy(view, mask, key):
    """JAX runs this on many tables at once. It wins, claims, or throws its loneliest tile."""
    suits = jnp.pad(view.counts[:27].reshape(3, 9), ((0, 0), (1, 1)))
    neighbours = jnp.pad((suits[:, :-2] + suits[:, 2:]).ravel(), (0, 7))
    company = (2 * view.counts + neighbours).at[WILD].set(99)
    scores = jnp.arange(len(mask)).at[FIRST_DISCARD : FIRST_DISCARD + 34].set(-company)
    return jnp.where(mask, scores.at[WIN].set(999), -999).argmax()


if __name__ == "__main__":
    standings = duel(HANGZHOU, {"careless": careless, "tidy": tidy}, seats=128)
    for name, standing in standings.items():
        print(f"{name}: {standing.score:+.2f} a game, {standing.win_rate:.0%} won")
