"""How a speed is measured, and what is reported of it."""

import time
from collections.abc import Callable
from typing import NamedTuple


class Figure(NamedTuple):
    name: str
    value: float
    unit: str

    @property
    def shown(self) -> str:
        return f"{self.value:,.{0 if self.value >= 100 else 2}f}"


def rate(work: Callable[[], float], seconds: float = 5.0) -> float:
    """Calls `work`, which says how much it did, for at least that long; gives that a second."""
    done, start = 0.0, time.perf_counter()
    while True:
        done += work()
        if (elapsed := time.perf_counter() - start) >= seconds:
            return done / elapsed
