"""Who plays whom. A *group* is one lineup on one set of walls, under every seating of a format."""

import dataclasses
import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import permutations

import numpy as np

from ..core.errors import InputError
from ..core.game import Game
from ..core.tiles import SEATS
from .tables import LINEUPS, TableSpec
from .terms import Terms

MOST_PLAYERS = 1000
MOST_GROUPS = 50_000_000
# [seatings, 4 seats] the slot of the lineup that takes each seat.
ROTATIONS = (np.arange(SEATS) - np.arange(SEATS)[:, None]) % SEATS
PERMUTATIONS = np.array(list(permutations(range(SEATS))))
_BALANCED_GROUPS = 32_768  # a longer schedule repeats its lineups, on new walls
_GROUPS_AT_ONCE = 4096


@dataclasses.dataclass(frozen=True)
class Schedule:
    format: str  # mirrored, duplicate, duel or self-play
    players: int
    weights: Mapping[int, Fraction]  # by table length
    lineups: np.ndarray  # int16[groups, 4 slots] players
    lengths: np.ndarray  # int8[groups] longest first, so that the last tables to start are short

    @property
    def seatings(self) -> np.ndarray:
        return PERMUTATIONS if self.format == "duplicate" else ROTATIONS

    @property
    def games(self) -> int:
        return len(self.seatings) * int(self.lengths.sum(dtype=np.int64))

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.lineups.tobytes() + self.lengths.tobytes()).hexdigest()[:16]

    def fixtures(self, game: Game, rules: Sequence[str], wanted: np.ndarray) -> Iterator[TableSpec]:
        """The tables of the groups marked in `wanted`, numbered by group and then by seating."""
        ways = len(self.seatings)
        for first in range(0, len(wanted), _GROUPS_AT_ONCE):
            groups = first + np.flatnonzero(wanted[first : first + _GROUPS_AT_ONCE])
            walls = np.repeat(groups, ways).astype(np.int32)
            yield TableSpec(
                number=(ways * groups[:, None] + np.arange(ways)).ravel().astype(np.int32),
                wall=walls,
                games=self.lengths[walls].astype(np.int32),
                seating=self.lineups[groups][:, self.seatings].reshape(-1, SEATS).astype(np.int32),
                context=game.table_context(rules, walls),
            )


def make_schedule(game: Game, players: int, terms: Terms) -> Schedule:
    """Gives every player the same number of games at each length and in each seat."""
    if terms.duel and players != 2:
        raise InputError(f"a duel is between two players, not {players}")
    if not 0 < players <= MOST_PLAYERS:
        raise InputError(f"a tournament has from 1 to {MOST_PLAYERS:,} players, not {players}")
    weights = _weights(game, terms.lengths)
    if players == 1:
        only = np.zeros((1, SEATS), np.int16)
        return Schedule("self-play", 1, {1: Fraction(1)}, only, np.ones(1, np.int8))

    # A block is the fewest groups that seat every player equally often.
    form = "duel" if terms.duel else "duplicate" if game.duplicate else "mirrored"
    slots = 1 if terms.duel else SEATS // math.gcd(players, SEATS)  # a player's, in a block
    block = 1 if terms.duel else slots * players // SEATS
    ways = len(PERMUTATIONS if form == "duplicate" else ROTATIONS)
    blocks = _blocks(weights, Fraction(terms.seats, ways * slots), SEATS // slots)
    groups = block * sum(blocks.values())
    if groups > MOST_GROUPS:
        raise InputError(f"that takes {groups:,} groups, and the limit is {MOST_GROUPS:,}")
    order = sorted(blocks, reverse=True)
    lengths = np.repeat(np.array(order, np.int8), [block * blocks[length] for length in order])
    if terms.duel:
        lineups = np.array([[0, 1, 1, 1]], np.int16)
    else:
        random = np.random.RandomState([terms.seed, LINEUPS])  # its stream is frozen
        lineups = _lineups(players, min(groups, _BALANCED_GROUPS // block * block), random)
    return Schedule(form, players, weights, np.resize(lineups, (groups, SEATS)), lengths)


def _weights(game: Game, lengths: Sequence[int]) -> Mapping[int, Fraction]:
    if not set(lengths) <= set(game.length_weights):
        most = max(game.length_weights)
        raise InputError(f"a {game.name} table has from 1 to {most} games, not {list(lengths)}")
    equal = {length: Fraction(1, len(set(lengths))) for length in sorted(lengths)}
    return equal or game.length_weights


def _blocks(weights: Mapping[int, Fraction], games: Fraction, multiple: int) -> dict[int, int]:
    """How many blocks each length gets, so that their lengths add up to at least `games`."""
    mean = sum(weight * length for length, weight in weights.items())
    total = max(math.ceil(games / mean), 2)  # an interval needs two
    if len(weights) > 1:
        total += -total % multiple
    while True:
        quotas = {length: total * weight for length, weight in weights.items()}
        blocks = {length: math.floor(quota) for length, quota in quotas.items()}
        by_remainder = sorted(quotas, key=lambda length: (-(quotas[length] % 1), length))
        for length in by_remainder[: total - sum(blocks.values())]:
            blocks[length] += 1
        blocks = {length: max(count, 1) for length, count in blocks.items()}
        if sum(length * count for length, count in blocks.items()) >= games:
            return blocks
        total += multiple


def _lineups(players: int, groups: int, random: np.random.RandomState) -> np.ndarray:
    """Seats everyone once a round. Each slot takes whoever has met that group's players least."""
    met = np.diag(np.full(players, 1e9))  # a second copy of a player is the last resort
    lineups, waiting = np.zeros((groups, SEATS), np.int16), np.zeros(players, bool)
    for lineup in lineups:
        cost = random.random_sample(players)  # breaks ties
        for slot in random.permutation(SEATS):
            if not waiting.any():
                waiting[:] = True
            lineup[slot] = chosen = np.where(waiting, cost, np.inf).argmin()
            waiting[chosen] = False
            cost += met[chosen]
        met[lineup[:, None], lineup] += 1
    return lineups
