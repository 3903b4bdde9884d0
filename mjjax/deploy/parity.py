"""The check that every export must pass: its runtime against the Flax model, in seeded play."""

from collections.abc import Sequence
from importlib import import_module
from itertools import count
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..arena.caches import most_tokens
from ..arena.remembering import Remembering
from ..core.errors import InputError
from ..core.moves import WIN
from ..core.tiles import SEATS
from ..core.trees import select, stack
from ..nets.ensemble import mean_softmax
from ..nets.transformer.config import TransformerConfig
from ..store.network import Network
from .portable import PACKAGE

TOLERANCE = 0.01  # of the legal logits' mean spread; fp16 moves them by about 0.001


def check_parity(networks: Sequence[Network], agent: Any, games: int = 3, every: int = 4) -> float:
    """The largest gap over one table, in which the agent makes one of `every` so many choices."""
    positions, choices = list[Any](), count()

    def act(view: Any) -> int:
        mask = agent.rules.legal_mask(view, agent.rules.fan(view))
        if mask.sum() == 1 or next(choices) % every:
            return WIN if mask[WIN] else int(np.flatnonzero(mask)[-1])
        logits = agent.logits(view)
        if not np.isfinite(logits).all():
            raise InputError("the export's logits are not finite")
        agent.took(view, action := int(mean_softmax(logits, mask).argmax()))
        positions.append((view, mask, np.int32(action), logits))
        return action

    play_game = import_module(f"{PACKAGE}.deploy.demo").play_game
    play_game(agent.rules, act, 0, games, **agent.context)
    views, masks, actions, found = stack(positions)
    gaps = []
    for network, logits in zip(networks, found.swapaxes(0, 1), strict=True):
        with jax.default_matmul_precision("highest"):
            expected = _flax_logits(network, views, masks, actions, games)
        gaps.append(logit_gaps(logits, expected, masks).max())
    # Within the tolerance, a different choice is a tie within rounding.
    if not (gap := float(np.max(gaps))) <= TOLERANCE:
        raise InputError(
            f"the export's logits differ from the network's by {gap:.1%} of their spread"
        )
    return gap


def logit_gaps(found: np.ndarray, expected: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Each position's error, over the mean spread. Only differences among legal logits matter."""
    error, spread = (np.ma.array(x, mask=~masks).ptp(1).data for x in (found - expected, expected))
    return error / max(spread.mean(), 1e-6)


def _flax_logits(
    network: Network, views: Any, masks: np.ndarray, actions: np.ndarray, games: int
) -> np.ndarray:
    model = network.module()
    if not isinstance(network.config, TransformerConfig):
        seen = stack([model.layout.observe(select(views, row)) for row in range(len(masks))])
        return np.asarray(_forward(model, seen))
    player, found = Remembering([model]), []
    caches = player.caches(SEATS, most_tokens(games))
    for row in range(len(masks)):
        logits, caches = _follow(player, caches, *select((views, masks, actions), [row]))
        found.append(logits[0, 0])
    return np.array(found)


_forward = jax.jit(lambda model, seen: model(seen).logits)


@jax.jit
def _follow(player: Remembering, caches: Any, views: Any, masks: Any, actions: Any) -> Any:
    logits, caches = player.logits(caches, views.seat, views, masks, jnp.zeros(1, bool))
    return logits, player.took(caches, views.seat, views, actions)
