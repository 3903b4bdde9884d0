"""What a finished tournament shows."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.game import Game
from ..store import schema
from .ledger import STORED_TALLY_KEYS, Ledger
from .statistics import Estimate, duplicate_points, estimate, games_to_separate
from .tables import Tally
from .terms import Terms

_FAN_FIELDS = {key: field for field, key in schema.TALLY_KEYS.items() if key.startswith("fan_")}
_ROUNDING = 1e-9


@dataclasses.dataclass(frozen=True)
class Standing:
    score: float  # a seat-game, weighted by table length
    ci95: tuple[float, float] | None  # None in self-play
    win_rate: float
    seat_games: int
    pooled_score: float  # the total over the seat-games
    points: float | None  # the duplicate format's, a wall
    by_length: Mapping[int, float]
    behaviour: Mapping[str, float | None]  # None where it needs a win and there was none
    fan_rates: Mapping[str, float]  # over all seat-games
    faults: int
    same_as: str | None = None  # the player with the same weights, who played for this one


@dataclasses.dataclass(frozen=True)
class Lead:
    """The first two. They are picked after seeing the scores, which flatters their gap."""

    first: str
    second: str
    gap: float
    ci50: tuple[float, float]
    ci95: tuple[float, float]
    more_games: int | None  # to separate them at 95%, if the gap held; None if there is no gap


@dataclasses.dataclass(frozen=True)
class Summary:
    game: str
    format: str
    rules: str  # changes to the default ones
    seed: int
    groups: int
    games: int
    weights: Mapping[int, float]  # by table length
    players: Mapping[str, Standing]  # best first
    lead: Lead | None  # None in self-play
    checks: Mapping[str, Any]

    @property
    def verdict(self) -> str:
        lead = self.lead
        if lead is None:
            return "Self-play is a smoke test: it names no winner."
        if lead.more_games is None:
            return f"{lead.first} and {lead.second} are level."
        gap = "{} leads {} by {:.3f} a seat-game (50% interval {:+.3f} to {:+.3f})".format(
            lead.first, lead.second, lead.gap, *lead.ci50
        )
        if not lead.more_games:
            return f"{gap}, which is clear at 95%."
        return f"{gap}. If that held, about {lead.more_games:,} more games would separate them."


def summarise(game: Game, ledger: Ledger, names: Sequence[Sequence[str]], terms: Terms) -> Summary:
    """`names` are each player's: its own, then those of any that were merged into it."""
    schedule = ledger.schedule
    found = estimate(schedule, ledger.scores, terms.seed) if schedule.players > 1 else None
    standings = [_standing(game, ledger, found, player) for player in range(schedule.players)]
    ranking = sorted(range(schedule.players), key=lambda player: -standings[player].score)
    lead = None
    if found:
        first, second = ranking[:2]
        contrast = np.subtract(*np.eye(schedule.players)[[first, second]])
        gap, wide = standings[first].score - standings[second].score, found.interval(contrast, 0.95)
        more = games_to_separate(schedule.games, gap * (gap > _ROUNDING), wide[0])
        narrow = found.interval(contrast, 0.5)
        lead = Lead(names[first][0], names[second][0], gap, narrow, wide, more)
    return Summary(
        game=game.name,
        format=schedule.format,
        rules=terms.rules,
        seed=terms.seed,
        groups=len(schedule.lengths),
        games=ledger.games,
        weights={length: float(weight) for length, weight in schedule.weights.items()},
        players={
            name: dataclasses.replace(standings[player], same_as=names[player][0] if i else None)
            for player in ranking
            for i, name in enumerate(names[player])
        },
        lead=lead,
        checks=_checks(ledger, standings, found),
    )


def _standing(game: Game, ledger: Ledger, found: Estimate | None, player: int) -> Standing:
    schedule = ledger.schedule
    total = Tally(*ledger.totals[:, player].sum(0).tolist())
    tallies = {
        length: Tally(*ledger.totals[length, player].tolist()) for length in schedule.weights
    }
    by_length = {length: tally.score / tally.games for length, tally in tallies.items()}
    behaviour = {
        "mean_fan": total.fan / total.wins if total.wins else None,
        f"{game.special_win.name}_share": total.special_wins / total.wins if total.wins else None,
        "deal_in_rate": total.deal_ins / total.games,
        "melds": total.melds / total.games,
        "turns": total.discards / total.games,
    }
    if not game.make().rules.wins_on_offers:
        del behaviour["deal_in_rate"]
    points = None
    if schedule.format == "duplicate":
        own = schedule.lineups == player
        played = own.any(1)
        points = float(duplicate_points(ledger.scores[played])[own[played]].mean())
    return Standing(
        score=sum(float(weight) * by_length[n] for n, weight in schedule.weights.items()),
        ci95=found.interval(np.eye(schedule.players)[player], 0.95) if found else None,
        win_rate=total.wins / total.games,
        seat_games=total.games,
        pooled_score=total.score / total.games,
        points=points,
        by_length=by_length,
        behaviour=behaviour,
        fan_rates={key: getattr(total, field) / total.games for key, field in _FAN_FIELDS.items()},
        faults=total.faults,
    )


def _checks(
    ledger: Ledger, standings: Sequence[Standing], found: Estimate | None
) -> dict[str, Any]:
    """Checks of the whole; the ledger has checked each group."""
    seats, scores = ledger.seat_games, np.array([standing.score for standing in standings])
    # The estimate adds up groups, and the standings divide running totals.
    difference = float(np.abs(found.scores - scores).max()) if found else 0.0
    checks = {
        "groups_complete": bool(ledger.done.all()),
        "seats_equal": bool((seats == seats[:, :1]).all())
        and (ledger.schedule.format == "duel" or len(np.unique(seats)) == 1),
        "zero_sum": not Tally(*ledger.totals.sum((0, 1))).score,
        "reaggregation_agrees": difference < _ROUNDING,
    }
    if failed := [name for name, passed in checks.items() if not passed]:
        raise ValueError(f"the results fail the check {failed[0]}")
    return {**checks, "reaggregation_difference": difference}


def raw_totals(game: Game, ledger: Ledger, names: Sequence[Sequence[str]]) -> dict[str, Any]:
    """Each player's counts, for `scores_and_fan.json`."""
    renamed = {"games": "seat_games", "special_wins": f"{game.special_win.name}_wins"}
    fields = [renamed.get(key, key) for key in STORED_TALLY_KEYS]
    return {
        name: {
            **dict(zip(fields, ledger.totals[:, player].sum(0).tolist(), strict=True)),
            "games_by_seat": ledger.seat_games[player].tolist(),
            "games_by_length": {
                length: int(ledger.totals[length, player, 0]) for length in ledger.schedule.weights
            },
        }
        for player, known_as in enumerate(names)
        for name in known_as
    }
