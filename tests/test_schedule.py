from fractions import Fraction

import numpy as np
import pytest
from helpers import HANGZHOU, MCR

from mjjax.arena.schedule import ROTATIONS, Schedule, make_schedule
from mjjax.arena.statistics import duplicate_points, estimate, games_to_separate
from mjjax.arena.terms import Terms
from mjjax.core.errors import InputError


def games_by_seat(game, schedule):
    counts = np.zeros((schedule.players, 4, 19), int)
    for fixture in schedule.fixtures(game, (), np.ones(len(schedule.lengths), bool)):
        np.add.at(
            counts, (fixture.seating, range(4), fixture.games[:, None]), fixture.games[:, None]
        )
    return counts


def test_the_reports_schedule():
    schedule = make_schedule(HANGZHOU, 36, Terms(120_000, seed=2026101003))
    assert (len(schedule.lengths), schedule.games) == (23_364, 1_081_008)
    assert (games_by_seat(HANGZHOU, schedule).sum(2) == 30_028).all()
    blocks = np.bincount(schedule.lengths)[1:] // 9
    assert blocks.tolist() == [59] * 9 + [279] + [278] * 6 + [59] * 2
    met = np.zeros((36, 36), int)
    np.add.at(met, (schedule.lineups[:, :, None], schedule.lineups[:, None]), 1)
    pairs = met[np.triu_indices(36, 1)]
    assert pairs.max() - pairs.min() <= 8  # chance alone would give about 85


@pytest.mark.parametrize("game", [MCR, HANGZHOU], ids=lambda game: game.name)
@pytest.mark.parametrize("players", [2, 3, 4, 5, 6, 7, 12])
def test_everyone_gets_the_same_seats_at_every_length_and_enough_of_them(game, players):
    for seats in (1, 700, *np.random.default_rng(players).integers(1, 6000, 3).tolist()):
        schedule = make_schedule(game, players, Terms(seats))
        counts = games_by_seat(game, schedule)
        assert (counts == counts[0, 0]).all()
        assert np.flatnonzero(counts[0, 0]).tolist() == list(game.length_weights)
        assert seats <= counts[0].sum() <= max(1.1 * seats + 400, 16 * 171 * 1.3)
        assert {len(set(lineup)) for lineup in schedule.lineups.tolist()} == {min(players, 4)}


def test_a_duplicate_wall_has_every_seating_and_the_winds_take_turns():
    (fixture,) = make_schedule(MCR, 4, Terms(96)).fixtures(MCR, (), np.ones(4, bool))
    assert len(set(map(tuple, fixture.seating[fixture.wall == 2].tolist()))) == 24
    assert fixture.context["prevalent_wind"].tolist() == np.repeat(range(4), 24).tolist()


def test_what_cannot_be_scheduled_is_refused():
    with pytest.raises(InputError, match="between two players, not 3"):
        make_schedule(MCR, 3, Terms(duel=True))
    with pytest.raises(InputError, match="from 1 to 18 games"):
        make_schedule(HANGZHOU, 2, Terms(lengths=(19,)))
    with pytest.raises(InputError, match="the limit is"):
        make_schedule(MCR, 1000, Terms(10**8))


def duel_of(lengths, weights):
    lineups = np.tile([0, 1, 1, 1], (len(lengths), 1))
    return Schedule("duel", 2, weights, lineups, np.array(lengths))


def test_the_weighted_score_by_hand():
    schedule = duel_of([2, 2, 1, 1], {1: Fraction(1, 4), 2: Fraction(3, 4)})
    first = np.array([48, 0, -12, -36])  # 48 / 16 at length 2, and -48 / 8 at length 1
    found = estimate(schedule, np.stack([first, -first // 3, -first // 3, -first // 3], 1), 0)
    assert found.scores.tolist() == pytest.approx([0.75, -0.25])
    # Two groups a length have the variance of half their difference, squared.
    variance = (3 / 4 * 24 / 8) ** 2 + (1 / 4 * 12 / 4) ** 2
    assert found.deviations[:, 0].var() == pytest.approx(variance, rel=0.05)
    np.testing.assert_allclose(found.deviations[:, 0], -3 * found.deviations[:, 1], atol=1e-9)


def test_groups_are_resampled_within_their_length():
    schedule = duel_of([2, 2, 1, 1], {1: Fraction(1, 2), 2: Fraction(1, 2)})
    found = estimate(schedule, np.array([[24, -8, -8, -8]] * 2 + [[-60, 20, 20, 20]] * 2), 0)
    assert found.interval(np.array([1, 0]), 0.95) == pytest.approx((-6, -6))


@pytest.mark.parametrize("groups", [400, 20_000])
def test_with_many_groups_the_intervals_are_the_normal_ones(groups):
    first = 3 * np.random.default_rng(0).integers(-40, 44, groups)
    scores = np.stack([first, *[-first // 3] * 3], 1)
    found, error = estimate(duel_of([1] * groups, {1: 1}), scores, 0), first.std() / 4 / groups**0.5
    low, high = found.interval(np.array([1, 0]), 0.95)
    assert (high - low, high + low) == pytest.approx(
        (3.92 * error, first.mean() / 2), abs=error / 5
    )
    low, high = found.interval(np.array([1, -1]), 0.5)
    assert high - low == pytest.approx(1.349 * error * 4 / 3, rel=0.06)


@pytest.mark.parametrize(("players", "seats"), [(4, 1), (8, 4000)])
def test_the_95_percent_interval_covers_the_truth_that_often(players, seats, monkeypatch):
    monkeypatch.setattr("mjjax.arena.statistics.SAMPLES", 500)
    schedule, random = make_schedule(HANGZHOU, players, Terms(seats)), np.random.default_rng(0)
    skill = np.linspace(-1, 1, players)[schedule.lineups]
    games = len(ROTATIONS) * schedule.lengths[:, None].astype(int)
    expected = games * (skill - skill.mean(1, keepdims=True))
    truth, covered = estimate(schedule, expected, 0).scores, []
    for seed in range(1200 // players):
        # Skewed, like Mahjong's: the winner takes from everyone.
        luck = random.gamma(games / 4, 28, skill.shape)
        found = estimate(schedule, expected + luck - luck.mean(1, keepdims=True), seed)
        intervals = np.array([found.interval(row, 0.95) for row in np.eye(players)])
        covered += ((intervals[:, 0] < truth) & (truth < intervals[:, 1])).tolist()
    print(f"coverage {np.mean(covered):.3f}")
    assert 0.93 < np.mean(covered) < 0.97


def test_duplicate_points_are_shared_on_ties():
    scores = np.array([[30, -10, 5, -25], [8, 8, -8, -8], [0, 0, 0, 0]])
    assert duplicate_points(scores).tolist() == [[4, 2, 3, 1], [3.5, 3.5, 1.5, 1.5], [2.5] * 4]


def test_halving_a_margin_takes_four_times_the_games():
    assert games_to_separate(1000, gap=0.25, low=-0.25) == 3000
    assert games_to_separate(1000, gap=0.25, low=0.01) == 0
    assert games_to_separate(1000, gap=0.0, low=-0.25) is None
