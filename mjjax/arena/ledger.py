"""A tournament's results so far."""

from typing import NamedTuple

import numpy as np

from ..core.tiles import SEATS
from ..core.trees import concatenate, select
from ..store import schema
from .lanes import Ended
from .schedule import Schedule
from .tables import Tally

_GAMES, _SCORE = Tally._fields.index("games"), Tally._fields.index("score")
STORED_TALLY_KEYS = [schema.TALLY_KEYS[field] for field in Tally._fields]


class Groups(NamedTuple):
    """Finished groups. Every field leads with [groups]."""

    group: np.ndarray  # its number
    lineup: np.ndarray  # [4 slots]
    seats: np.ndarray  # [4 slots, 4 seats] games played
    tally: np.ndarray  # [fields of Tally, 4 slots]


class Ledger:
    """Only `scores` and `done` grow with the tournament."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.done = np.zeros(len(schedule.lengths), bool)
        self.scores = np.zeros((len(self.done), SEATS), np.int32)  # by group and slot
        by_length = max(schedule.weights) + 1, schedule.players
        self.totals = np.zeros((*by_length, len(Tally._fields)), np.int64)
        self.seat_games = np.zeros((schedule.players, SEATS), np.int64)
        self._waiting: list[tuple[np.ndarray, np.ndarray]] = []  # tables of unfinished groups

    @property
    def games(self) -> int:
        return int(self.seat_games[:, 0].sum())

    def add_tables(self, ended: Ended) -> Groups:
        """Enters and returns the groups that these tables complete."""
        seatings = self.schedule.seatings
        numbers, tallies = concatenate([*self._waiting, (ended.fixture.number, ended.tally)])
        found, tables = np.unique(numbers // len(seatings), return_counts=True)
        order, complete = np.argsort(numbers), np.repeat(tables == len(seatings), tables)
        self._waiting = [select((numbers, tallies), order[~complete])]
        tallies = tallies[order[complete]].reshape(-1, len(seatings), *tallies.shape[1:])
        takes = (seatings[..., None] == np.arange(SEATS)).astype(np.int32)  # [ways, seats, slots]
        group = found[tables == len(seatings)]
        seats = np.einsum("gws,wsl->gls", tallies[:, :, _GAMES], takes)
        groups = Groups(group, self.schedule.lineups[group], seats, (tallies @ takes).sum(1))
        self.add_groups(groups)
        return groups

    def add_groups(self, groups: Groups) -> None:
        """Enters groups, if they are the plan's and their figures agree."""
        number, schedule = groups.group, self.schedule

        def require(holds: np.ndarray, otherwise: str) -> None:
            if not holds.all():
                raise ValueError(f"group {number[holds.argmin()]} {otherwise}")

        require((number >= 0) & (number < len(self.done)), "is not in the plan")
        _, place, copies = np.unique(number, return_inverse=True, return_counts=True)
        require(~self.done[number] & (copies[place] == 1), "is there twice")
        lengths = schedule.lengths[number].astype(int)
        in_a_seat = lengths[:, None, None] * len(schedule.seatings) // SEATS
        require((groups.lineup == schedule.lineups[number]).all(1), "has another lineup")
        require((groups.seats == in_a_seat).all((1, 2)), "has the wrong number of games in a seat")
        require((groups.seats.sum(2) == groups.tally[:, _GAMES]).all(1), "miscounts its games")
        require(groups.tally[:, _SCORE].sum(1) == 0, "has scores that do not sum to zero")
        np.add.at(self.totals, (lengths[:, None], groups.lineup), groups.tally.swapaxes(1, 2))
        np.add.at(self.seat_games, groups.lineup, groups.seats)
        self.scores[number], self.done[number] = groups.tally[:, _SCORE], True
