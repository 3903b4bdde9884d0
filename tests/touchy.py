"""An MCR opponent that forfeits if an honour is thrown early: a quick lesson for a learner."""

import jax.numpy as jnp


def touchy(view, mask, key):
    early = view.river[:4] >> 2
    return jnp.where(((early >= 27) & (early < 34)).any(), -1, mask.argmax())
