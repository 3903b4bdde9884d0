"""Scores and their intervals, from each group's sums."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from .schedule import Schedule
from .tables import BOOTSTRAP

SAMPLES = 10_000
_SAMPLES_AT_ONCE = 250
_MOST_UNITS = 4096  # a stratum with more groups is resampled in bundles of neighbours
_FEWEST_GROUPS = 2  # that a stratum must have of every player, to show any spread


class Estimate(NamedTuple):
    """Weighted scores a seat-game, and how far other walls might have moved them."""

    scores: np.ndarray  # [players]
    deviations: np.ndarray  # [SAMPLES, players]
    freedom: np.ndarray  # [players] the degrees of freedom behind those

    def interval(self, contrast: np.ndarray, level: float) -> tuple[float, float]:
        """The central interval for a weighted sum of the scores; `contrast` is [players]."""
        tail = (1 + level) / 2
        # Student's widening: few groups understate their own spread.
        widening = special.stdtrit(self.freedom[contrast != 0].min(), tail) / special.ndtri(tail)
        spread = np.quantile(self.deviations @ contrast, [1 - tail, tail])
        low, high = self.scores @ contrast + widening * spread
        return float(low), float(high)


def estimate(schedule: Schedule, scores: np.ndarray, seed: int) -> Estimate:
    """Resamples whole groups within each length. `scores` is [groups, 4 slots], over all seatings.

    Seat-games stay at their scheduled counts, so a sample that lacks a player is still defined.
    """
    random = np.random.default_rng([seed, BOOTSTRAP])
    total, deviations = np.zeros(schedule.players), np.zeros((SAMPLES, schedule.players))
    variances, groups = [], []
    for parts, shares in _strata(schedule, scores):
        total += parts.sum(0)
        seen = (shares > 0).sum(0)
        residuals = parts - shares * parts.sum(0) / shares.sum(0)
        residuals *= np.sqrt(seen / (seen - 1))  # the mean came from the same groups
        deviations += _resampled_sums(residuals, random)
        variances.append((residuals**2).sum(0) + 1e-30)
        groups.append(seen)
    variance = np.array(variances)
    freedom = variance.sum(0) ** 2 / (variance**2 / (np.array(groups) - 1)).sum(0)  # Satterthwaite
    return Estimate(total, deviations, freedom)


def _strata(schedule: Schedule, scores: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each length's units, except that a length with too few joins the one before."""
    strata: list[tuple[np.ndarray, np.ndarray]] = []
    for stratum in _by_length(schedule, scores):
        if strata and any((s > 0).sum(0).min() < _FEWEST_GROUPS for _, s in (strata[-1], stratum)):
            parts, shares = map(np.concatenate, zip(strata.pop(), stratum))
            stratum = parts, shares
        strata.append(stratum)
    return strata


def _by_length(schedule: Schedule, scores: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each length [units, players]: a unit's part of the score, and its part of the weight."""
    for length, weight in schedule.weights.items():
        groups = np.flatnonzero(schedule.lengths == length)
        units = min(len(groups), _MOST_UNITS)
        unit = np.arange(len(groups)) * units // len(groups)
        cells = (unit[:, None] * schedule.players + schedule.lineups[groups]).ravel()
        sums, slots = (
            np.bincount(cells, amounts, units * schedule.players).reshape(units, -1)
            for amounts in (scores[groups].ravel(), None)
        )
        a_slot = float(weight) / slots.sum(0)
        yield sums * a_slot / (length * len(schedule.seatings)), slots * a_slot


def _resampled_sums(rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """[SAMPLES, columns]: each sample draws as many rows as there are, with replacement."""
    count, sums = len(rows), []
    offsets = count * np.arange(_SAMPLES_AT_ONCE)[:, None]
    for _ in range(SAMPLES // _SAMPLES_AT_ONCE):
        drawn = random.integers(count, size=(_SAMPLES_AT_ONCE, count)) + offsets
        sums.append(np.bincount(drawn.ravel(), minlength=drawn.size).reshape(-1, count) @ rows)
    return np.concatenate(sums)


def duplicate_points(scores: np.ndarray) -> np.ndarray:
    """4, 3, 2 and 1 by rank within each group [groups, 4 slots]; ties share their points."""
    return 2.5 + np.sign(scores[:, :, None] - scores[:, None, :]).sum(2) / 2


def games_to_separate(games: int, gap: float, low: float) -> int | None:
    """The further games after which a gap that held would clear zero at the level of `low`."""
    if gap <= 0:
        return None
    return max(0, int(np.ceil(games * (((gap - low) / gap) ** 2 - 1))))
