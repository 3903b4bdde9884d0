import jax
import numpy as np
import pytest
from hangzhou_positions import position
from helpers import masks
from jax.tree_util import Partial

import mjjax
from mjjax.arena.self_play import self_play
from mjjax.arena.tournament import duel
from mjjax.core import turns
from mjjax.core.game import NeedsHistory
from mjjax.core.trees import select
from mjjax.hangzhou import actions, router, rules
from mjjax.hangzhou.game import HANGZHOU
from mjjax.hangzhou.styles import STYLES
from mjjax.learn.dataset import Dataset
from mjjax.learn.labels import actions_of


def player(name):
    return mjjax.load_player(f"rule:{name}", HANGZHOU)


@pytest.fixture(scope="module")
def race_games():
    return next(self_play(HANGZHOU, player("race"), 1024, seed=0))


def test_race_plays_like_the_strong_bots(race_games):
    tally, batch = race_games
    wins = select(batch.rows, batch.rows.action == actions.WIN)
    assert tally.wins.sum(1).mean() > 0.985
    assert 1.35 < tally.fan.sum() / tally.wins.sum() < 1.65
    assert 0.25 < jax.vmap(rules.is_baotou)(wins.view).mean() < 0.4


def test_race_beats_fast_hu():
    assert (
        duel(HANGZHOU, {"race": player("race"), "fast": player("fast-hu")}, 4096)["race"].ci95[0]
        > 0.8
    )


def routed(race_games, count, **weights):
    """The router's actions, given some styles' weights. One compilation serves all twelve."""
    table = np.zeros((len(STYLES), len(router.FEATURES)), np.float32)
    for name, row in weights.items():
        table[list(STYLES).index(name), : len(row)] = row
    policy = NeedsHistory(Partial(router.act, table))
    return actions_of(policy, Dataset(HANGZHOU, *race_games[1]), np.arange(count))


def test_the_router_keeps_one_style_for_each_game(race_games):
    _, (rows, _, chronicles) = race_games
    rows, found = select(rows, slice(2048)), routed(race_games, 2048, pmh=[1], race=[0, 0, 2, 2])
    had_a_wild = chronicles.opening_hands[rows.game, rows.view.seat, 3] >> 12 & 7 > 0
    pmh = np.asarray(jax.vmap(player("pmh"))(rows.view, masks(rows, actions.ACTIONS), None))
    assert (found == np.where(had_a_wild, rows.action, pmh)).all()
    assert set(had_a_wild[rows.action != pmh]) == {True, False}
    assert jax.tree.leaves(player("router"))[0].shape == (len(STYLES), len(router.FEATURES))


def test_the_twelve_styles_play_legally_and_differently(race_games):
    found = select(race_games[1].rows, slice(16_384))
    legal = masks(found, actions.ACTIONS)
    chosen = {name: routed(race_games, len(legal), **{name: [1]}) for name in STYLES}
    assert len({picks.tobytes() for picks in chosen.values()}) == 12
    for name, picks in chosen.items():
        assert legal[np.arange(len(picks)), picks].all(), name
        assert (picks == found.action).mean() > 0.4, name
        takes_every_win = (picks[legal[:, actions.WIN]] == actions.WIN).all()
        assert takes_every_win == (name not in ("race", "race-plain", "baotou-forecast")), name


def choice(name, table, mask):
    view = turns.view_of(rules.RULES, table, turns.actor(table))
    return actions.describe(int(player(name)(view, mask, None)))


def test_cash_kongs_into_a_certain_larger_win_and_takes_it():
    hands, draws = {0: "111m234m456p789s5z"}, "1m 9p"
    assert choice("fast-hu", *position(hands, draws)) == "win"
    steps = ["pass", "concealed kong 1m", "win"]
    for made, step in enumerate(steps):
        assert choice("fast-hu_cash", *position(hands, draws, *steps[:made])) == step
    # Here the kong would give up baotou, and with it the certainty.
    assert choice("fast-hu_cash", *position({0: "111m123m456p789s5z"}, "1z")) == "win"


def test_race_makes_a_piao_rather_than_win():
    start = {0: "123456789m111p5z"}, "5z"
    assert choice("race", *position(*start)) == "pass"
    assert choice("race", *position(*start, "pass")) == "discard 5z"


@pytest.mark.parametrize("live", [0, 3, 4])
def test_race_takes_a_win_when_it_will_not_draw_again(live):
    table, mask = position({0: "123456789m111p5z"}, "5z")
    table = table._replace(draws=np.int8([16, 16, 16, 16 - live]))
    assert choice("race", table, mask) == ("pass" if live == 4 else "win")


@pytest.mark.parametrize(
    ("name", "hand", "thrown", "expected"),
    [
        ("fast-hu", "11m4m789m2p58p369s1z", "1m", "peng"),
        ("meld-near-ready", "11m4m789m2p58p369s1z", "1m", "pass"),  # still far from ready
        ("fast-hu", "11m234p567p789s45s", "1m", "pass"),  # already ready
        ("pmh", "11m22m234p567p789s", "1m", "peng"),
        ("fast-hu", "11m22m33m44p55p67p9s", "1m", "pass"),
        ("pair-hold", "11m22m33m44p55p67p9s", "1m", "pass"),
        ("pair-build", "11m99m11p99p456s37z", "1m", "pass"),
        ("fast-hu", "11m99m11p456s123s7z", "1m", "peng"),
    ],
)
def test_styles_at_a_claim(name, hand, thrown, expected):
    table, mask = position({0: thrown, 2: hand}, "", f"discard {thrown}")
    assert turns.actor(table) == 2
    assert choice(name, table, mask) == expected
