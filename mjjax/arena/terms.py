"""The settings of a tournament, apart so that a command can list them without JAX."""

import dataclasses

from ..core.errors import InputError, check_seed

MOST_SEATS = 100_000_000
TIME_LIMIT = 6.0  # Botzone's, for Python


@dataclasses.dataclass(frozen=True)
class Terms:
    seats: int = 40_000
    """Seat-games for each player, or in a duel for the first; rounded up to a fair schedule."""
    seed: int = 0
    duel: bool = False
    """Seat the first player against three of the second."""
    lengths: tuple[int, ...] = ()
    """Games a table, weighted equally. By default Hangzhou has the report's 1 to 18."""
    rules: str = ""
    """Hangzhou's preset and switches, as in platform,must-baotou; by default report."""
    records: bool = False
    """Save every game in records/games.jsonl, for `mjjax replay`."""
    time_limit: float = TIME_LIMIT
    """Seconds a turn for botzone: players; doubled on the first."""

    def __post_init__(self) -> None:
        check_seed(self.seed)
        if not 0 < self.seats <= MOST_SEATS:
            raise InputError(f"seats must be from 1 to {MOST_SEATS:,}, not {self.seats}")
        if not 0 < self.time_limit <= 3600:
            raise InputError(f"the time limit must be within 0 to 3,600 s, not {self.time_limit}")
