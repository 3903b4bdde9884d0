"""What every model returns."""

from __future__ import annotations

from typing import NamedTuple

from ..core.backend import Array

VALUE_UNIT = 64  # points, times the base


class ModelOutput(NamedTuple):
    logits: Array  # [batch, actions] before masking
    value: Array = None  # [batch] the seat's expected score in this game, over VALUE_UNIT
    opponent_hands: Array = None  # [batch, 3, 34] expected concealed counts of the next three seats
