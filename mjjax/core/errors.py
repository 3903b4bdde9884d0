"""What a user's own mistake, or a request to stop, raises."""

from __future__ import annotations

import math
from typing import Any


class InputError(ValueError):
    """Bad input. The message names the cause, and the command prints it as one line."""


class Stopped(KeyboardInterrupt):
    """Work that a signal stopped, and that can be resumed."""

    def __init__(self, signal: int, message: str) -> None:
        super().__init__(message)
        self.signal = signal


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise InputError(f"a seed is from 0 to {2**32 - 1}, not {seed}")


def check_above_zero(config: object, names: str) -> None:
    for name in names.split():
        value = getattr(config, name)
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{name} must be above zero, not {value}")


def check_not_negative(config: object, names: str) -> None:
    for name in names.split():
        if not 0 <= (getattr(config, name) or 0) < math.inf:
            raise InputError(f"{name} must be zero or more, not {getattr(config, name)}")


def check_at_most(config: object, **limits: int) -> None:
    for name, most in limits.items():
        value = getattr(config, name) or 0
        if value > most:
            raise InputError(f"{name} must be at most {most:,}, not {value:,}")


def check_hand_fields(fields: Any, known: set[str], ignored: set[str], example: str) -> None:
    """Of a line that `mjjax score` is given."""
    if not isinstance(fields, dict) or not isinstance(fields.get("hand"), str):
        raise InputError(f'expected an object with a "hand" such as "{example}"')
    for name in fields.keys() - known - ignored:
        raise InputError(f"unknown field {name!r}; the fields are " + ", ".join(sorted(known)))
