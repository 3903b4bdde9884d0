"""The players that a student is distilled from."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arena.players import Entrant, load_entrant
from ..core.errors import InputError
from ..core.game import Game
from ..store.network import Network
from ..store.specs import load_networks, names_a_network
from .cloning_config import KDENS3_ALPHA


@dataclasses.dataclass(frozen=True)
class Teachers:
    members: Sequence[Network | Entrant]  # a policy gives all its share to its one action
    alpha: float = KDENS3_ALPHA  # their share of the loss; the rest is the recorded action's
    weights: Sequence[float] = ()  # by default, equal

    def __post_init__(self) -> None:
        if not self.members:
            raise InputError("distillation needs at least one teacher")
        if not 0 <= self.alpha <= 1:
            raise InputError(f"alpha must be from 0 to 1, not {self.alpha}")
        if len(self.weights) not in (0, len(self.members)) or not all(
            0 < weight < np.inf for weight in self.weights
        ):
            raise InputError(f"give each of the {len(self.members)} teachers a weight above zero")

    @property
    def shares(self) -> np.ndarray:
        weights = np.array(self.weights or [1] * len(self.members), np.float32)
        return weights / weights.sum()

    @property
    def plan(self) -> dict[str, Any]:
        known_by = [m.digest[:16] if isinstance(m, Network) else m.identity for m in self.members]
        return {"teachers": known_by, "teacher_shares": self.shares.tolist(), "alpha": self.alpha}


def load_teachers(specs: Sequence[str], game: Game) -> list[Network | Entrant]:
    """An ensemble's members each count as a teacher."""
    members: list[Network | Entrant] = []
    for spec in specs:
        members += (
            load_networks(spec, game) if names_a_network(spec) else [load_labeller(spec, game)]
        )
    return members


def load_labeller(spec: str, game: Game) -> Entrant:
    """A policy that can say, on the device, what it would do at any recorded decision."""
    entrant = load_entrant(spec, game)
    if not callable(entrant.player):
        raise InputError(f"{spec} cannot label decisions; give a rule policy, a ResNet or JAX code")
    return entrant
