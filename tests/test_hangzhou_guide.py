"""Directions, continuation plans and the stable wall, on positions worked by hand."""

import jax
import numpy as np
import pytest
from hangzhou_positions import position

from mjjax.core import turns
from mjjax.core.backend import first_set
from mjjax.core.view import DISCARDED
from mjjax.hangzhou import actions, directions, rules
from mjjax.hangzhou.continuations import GUIDE, NO_PLAN, PLANS, Plan, Profile

advise = jax.jit(GUIDE.advise)
PIAO = {0: "123456789m123p5z"}, "5z1s2s3s5z1z2z3z9s"
KONG = {0: "111456789m123p5z"}, "1m9s"
AROUND = "discard 1s", "discard 2s", "discard 3s"


def weighted(**weights):
    row = np.float32([weights.get(name, 0) for name in directions.NAMES])
    return Profile(row, Plan(*np.int32([NO_PLAN, -1, -1])))


def advice(profile, hands, draws, *steps):
    """Scores by action, and the profile as it asks for them."""
    table, mask = position(hands, draws, *steps)
    view, legal = turns.view_of(rules.RULES, table, turns.actor(table)), first_set(mask, 15)
    scores, asking = advise(profile, view, legal)
    return {actions.describe(a): float(s) for a, s in zip(legal, scores) if a >= 0}, asking


def follow(profile, hands, draws, *steps):
    """The one action that the plan favours, and the profile once it is taken."""
    scores, asking = advice(profile, hands, draws, *steps)
    (wanted,) = (name for name, score in scores.items() if score)
    assert actions.describe(asking.plan.wanted) == wanted
    return wanted, GUIDE.note(asking, asking.plan.wanted)


@pytest.mark.parametrize(("plan", "at_the_next_gate"), [("D3", "win"), ("B5", "pass")])
def test_a_plan_declines_discards_and_then_wins_or_looks_again(plan, at_the_next_gate):
    wanted, profile = follow(weighted(**{plan: 1}), *PIAO)
    assert (wanted, PLANS[profile.plan.kind]) == ("pass", plan)
    wanted, profile = follow(profile, *PIAO, "pass")
    assert wanted == "discard 5z"
    steps = "pass", "discard 5z", *AROUND
    wanted, profile = follow(profile, *PIAO, *steps)
    assert wanted == at_the_next_gate
    if plan == "B5":
        profile = follow(profile, *PIAO, *steps, "pass")[1]
        last = "pass", "discard 5z", "discard 1z", "discard 2z", "discard 3z"
        assert follow(profile, *PIAO, *steps, *last)[0] == "win"


def test_a_kong_plan_and_the_plans_that_do_not_apply():
    profile = follow(weighted(D3=0.5, D4=0.5), *KONG)[1]
    wanted, profile = follow(profile, *KONG, "pass")
    assert (wanted, PLANS[profile.plan.kind]) == ("concealed kong 1m", "D4")
    assert follow(profile, *KONG, "pass", wanted)[0] == "win"
    assert advice(weighted(D3=1), *KONG)[0] == {"pass": 0, "win": 0}
    assert advice(weighted(D4=0.5, A1=0.5), *PIAO)[0] == {"pass": 0, "win": 0}


def test_a_waiting_plan_passes_on_claims_and_a_deviation_cancels_it():
    hands, draws = {0: "111456789m123p5z"}, "5z1s2s1m"
    asking = advice(follow(weighted(D3=1), hands, draws)[1], hands, draws, "pass")[1]
    assert GUIDE.note(asking, actions.FIRST_DISCARD).plan.kind == NO_PLAN
    steps = "pass", "discard 5z", "discard 1s", "discard 2s", "discard 1m"
    assert follow(GUIDE.note(asking, asking.plan.wanted), hands, draws, *steps)[0] == "pass"


def test_direction_scores():
    """Discarding 1z waits on 3s or 6s, or any of the four wilds."""
    ready = {0: "123456789m11p45s"}, "1z"
    speed = (8 + 12 / 136) / 9
    expected = {"A1": speed, "A2": (speed + 12 / 122) / 2, "B2": (speed + 3 / 34) / 2}
    expected |= {"C2": (speed + 1 / 7) / 2, "D2": 12 / 122 / 32, "D5": 12 / 122 * np.log2(3.4) / 8}
    for name, score in expected.items():
        assert advice(weighted(**{name: 1}), *ready)[0]["discard 1z"] == pytest.approx(score), name


def test_profiles_are_drawn_from_different_families():
    keys = jax.random.split(jax.random.key(0), 1000)
    draw = jax.jit(jax.vmap(directions.draw_weights, (0, None)))
    closed, melded = np.asarray(draw(keys, True)), np.asarray(draw(keys, False))
    families = np.add.reduceat(closed, [0, 3, 8, 12], 2)
    assert ((families > 0).sum(2) == [0, 0, 1, 1, 2]).all()
    assert not (families[:, 2] * families[:, 3]).any()
    np.testing.assert_allclose(families[:, 2:].mean(0), 0.25, atol=0.05)
    assert 0.25 <= closed[:, 4][closed[:, 4] > 0].min() < 0.26
    assert closed.any((0, 1)).all()
    assert [n for n, used in zip(directions.NAMES, melded.any((0, 1))) if not used] == ["B1", "B3"]
    moved = directions.usable(jax.numpy.asarray(weighted(B1=0.25, C1=0.75).weights), np.False_)
    assert moved.tolist() == weighted(A1=0.25, C1=0.75).weights.tolist()


def test_on_a_stable_wall_claims_do_not_change_a_seats_draws():
    wall, stable = np.random.default_rng(0).permutation(136) // 4, rules.STABLE_WALL_RULES

    def draws(claims):
        table, drawn = turns.deal(stable, wall, rules.new_context()), [[], [], [], []]
        while table.phase != turns.OVER:
            before, (table, mask) = table.draws, turns.prompt(stable, table)
            drawn[table.turn] += [int(table.tile)] * int((table.draws - before).sum())
            action = np.flatnonzero(mask)[-1 if claims and table.phase == DISCARDED else 0]
            table = turns.play(stable, table, np.int32(action))[0]
        return drawn, table.melds.kind.any()

    (quiet, _), (busy, melded) = draws(False), draws(True)
    assert melded
    assert [own[:12] for own in quiet] == [own[:12] for own in busy]
    assert sorted(np.concatenate(quiet)) == sorted(wall[np.r_[52:68, 78:110, 120:136]])
