"""Held-out loss and accuracy, by kind of decision and by kind of action."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core import moves
from ..core.backend import Array
from ..core.game import Game
from ..core.trees import concatenate

_ACTIONS = ("pass", "win", "discard", "chow", "pung", "kong")  # by kind of move


class Marks(NamedTuple):
    """Every field leads with [rows]."""

    weight: Array
    loss: Array
    chosen: Array
    label: Array
    offered: Array  # bool[2] whether passing and winning are legal


def validation_metrics(game: Game, parts: Sequence[Marks]) -> dict[str, float]:
    """A kind that no row has is left out."""
    marks = concatenate(parts)
    may_pass, may_win = marks.offered.T
    kind = np.minimum(game.action_kinds[marks.label], moves.EXPOSED_KONG)
    subsets = {
        "validation_accuracy": True,
        "accuracy_by_decision/turn": ~may_pass & ~may_win,
        "accuracy_by_decision/claim": may_pass & ~may_win,
        "accuracy_by_decision/win": may_win,
        **{f"accuracy_by_action/{name}": kind == number for number, name in enumerate(_ACTIONS)},
    }
    metrics = {"validation_loss": float(np.average(marks.loss, weights=marks.weight))}
    for name, subset in subsets.items():
        if (weight := marks.weight.astype(float) * subset).any():
            metrics[name] = float(np.average(marks.chosen == marks.label, weights=weight))
    return metrics
