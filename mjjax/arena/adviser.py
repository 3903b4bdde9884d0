"""A player's opinion at one table, asked from the host a decision at a time."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..core.errors import InputError
from ..core.game import Game
from ..core.tiles import SEATS
from ..core.trees import select
from ..nets.ensemble import mean_softmax
from ..nets.transformer.config import TransformerConfig
from ..store.specs import load_networks, names_a_network
from .caches import most_tokens
from .players import load_entrant
from .program import Program
from .remembering import Remembering
from .solo import ask_alone
from .tables import DecisionRequest


class Adviser:
    """It must be asked about each of a seat's decisions in turn, and told what was done."""

    def __init__(self, spec: str, game: Game, briefly: bool = False) -> None:
        """`briefly` observes on numpy: 20 ms a decision, against as many seconds to compile."""
        self._observers: dict[str, Any] = {}
        self._uniform, self._caches = spec == "random", list[Any]()
        if names_a_network(spec):
            networks = load_networks(spec, game)
            self._player: Any = Remembering([network.for_play().module() for network in networks])
            if briefly and not any(isinstance(n.config, TransformerConfig) for n in networks):
                self._observers = {n.layout.name: n.layout.observe for n in networks}
            self._caches = self._player.caches(SEATS, most_tokens(max(game.length_weights)))
        else:
            self._player = load_entrant(spec, game).player
        if isinstance(self._player, Program):
            raise InputError(
                f"{spec} can only play its own games; give a network, a rule or Python"
            )

    def probabilities(self, question: DecisionRequest) -> np.ndarray:
        """[actions]. A player that is no network gives its one action everything."""
        if self._uniform:
            return question.mask / question.mask.sum()
        if not isinstance(self._player, Remembering):
            return 1.0 * (np.arange(len(question.mask)) == ask_alone(self._player, question))
        if self._observers:
            seen = {name: observe(question.view) for name, observe in self._observers.items()}
            return np.asarray(_weigh(self._player.models, seen, question.mask))
        found, self._caches = _consult(self._player, self._caches, select(question, None))
        return np.asarray(found)[0]

    def took(self, question: DecisionRequest, action: int) -> None:
        if any(self._caches):
            asked = select(question, None)
            self._caches = _took(self._player, self._caches, asked, np.array([action]))

    def answer(self, question: DecisionRequest) -> int:
        self.took(question, action := int(self.probabilities(question).argmax()))
        return action


@jax.jit
def _weigh(models: list[Any], seen: dict[str, Any], mask: jax.Array) -> jax.Array:
    logits = [model(select(seen[model.layout.name], None)).logits for model in models]
    return mean_softmax(jnp.concatenate(logits), mask)


@jax.jit(donate_argnums=1)
def _consult(player: Remembering, caches: Any, asked: DecisionRequest) -> Any:
    view, fresh = asked.view, asked.count < SEATS
    logits, caches = player.logits(caches, view.seat, view, asked.mask, fresh)
    return mean_softmax(logits, asked.mask), caches


@jax.jit(donate_argnums=1)
def _took(player: Remembering, caches: Any, asked: DecisionRequest, action: jax.Array) -> Any:
    return player.took(caches, asked.view.seat, asked.view, action)
