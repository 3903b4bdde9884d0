import json
import random

import jax
import numpy as np
import pytest
from plain_hangzhou import WILD, is_baotou, ordinary_distance, pairs_distance, plain_fan

from mjjax.core import tiles
from mjjax.hangzhou import shapes
from mjjax.hangzhou.hands import parse_hand, score_hands
from mjjax.hangzhou.notation import TILE_NAMES


def wild_heavy_hand(rng):
    """A waiting hand and its number of melds: a complete hand, disturbed."""
    while True:
        melds, stock = (
            rng.choice([0, 0, 0, 1, 2, 3, 4]),
            rng.choice([range(34), range(6), range(24, 34)]),
        )
        if melds == 0 and rng.random() < 0.4:
            hand = rng.choices(stock, k=7) * 2
        else:
            hand = [rng.choice(stock)] * 2
            for low in rng.choices(stock, k=4 - melds):
                hand += (
                    [low, low + 1, low + 2]
                    if low < 27 and low % 9 < 7 and rng.random() < 0.6
                    else [low] * 3
                )
        rng.shuffle(hand)
        swaps = [WILD] * rng.randrange(5) + rng.choices(range(34), k=rng.choice([0, 0, 1, 2, 6]))
        hand = (swaps + hand[len(swaps) :])[: len(hand) - 1]
        if max(map(hand.count, hand)) <= 4:
            return hand, melds


HANDS = [wild_heavy_hand(random.Random(seed)) for seed in range(1500)]


def test_distance_and_improving_tiles_equal_the_plain_search():
    words, melds = np.stack([tiles.packed(h) for h, _ in HANDS]), np.int32([m for _, m in HANDS])
    found = jax.device_get(jax.jit(jax.vmap(shapes.readiness))(words, melds))
    for row, (hand, count) in enumerate(HANDS):
        routes = [
            (lambda h, n=count: ordinary_distance(h, n), found.ordinary, found.ordinary_tiles)
        ]
        routes += [(pairs_distance, found.pairs, found.pairs_tiles)] * (count == 0)
        for plain, steps, improving in routes:
            assert steps[row] == plain(hand), hand
            draws = [tile for tile in range(34) if hand.count(tile) < 4]
            assert tiles.unpack(improving[row])[draws].tolist() == [
                plain([*hand, t]) < steps[row] for t in draws
            ], hand


def test_wins_fan_and_baotou_equal_the_plain_search():
    rng, cases, expected = random.Random(0), [], []
    for hand, melds in HANDS:
        piao, per_shape, baotou = rng.randrange(4), rng.random() < 0.3, is_baotou(hand, melds)
        fields = {"hand": "".join(TILE_NAMES[t] for t in hand), "melds": melds, "chain": piao + 1}
        fields |= {"piao": piao, "rules": {"baotou_per_shape": per_shape}}
        for draw in (tile for tile in range(34) if hand.count(tile) < 4):
            cases.append(fields | {"draw": TILE_NAMES[draw]})
            expected.append((plain_fan(hand, draw, melds, piao + 1, piao, per_shape), baotou))
    found = [(r["fan"], r["baotou"]) for r in score_hands(map(parse_hand, cases))]
    assert [case for case, ours, plain in zip(cases, found, expected) if ours != plain][:3] == []
    assert {fan for fan, _ in found} >= {0, 2, 4, 8, 16, 32, 64, 128, 256}


@pytest.mark.parametrize(
    ("hand", "fields", "fan"),
    [
        pytest.param("123456789m1235p + 5z", {}, 1, id="a drawn wild wins, but is no baotou"),
        pytest.param("123456789m123p5z + 5p", {}, 2, id="baotou is of the hand before the draw"),
        pytest.param("1133m55p24s12555z + 5z", {}, 4, id="four whites"),
        pytest.param("1133m55p4s125555z + 2s", {}, 8, id="the same tiles, but baotou"),
        pytest.param("1133m5577p2s5555z + 2s", {}, 16, id="four wilds as a quad"),
        pytest.param("123456789m123p5z + 5p", {"chain": 3}, 16, id="kongs are not piao"),
        pytest.param("123456789m123p5z + 5p", {"chain": 3, "piao": 3}, 32, id="piao are whites"),
        pytest.param("333p5555z + 1p", {"melds": 2}, 4, id="no triplet quirk"),
        pytest.param("1111m234m567m88p5z + 8p", {}, 1, id="a wild as a fifth copy"),
        pytest.param("5z + 1m", {"melds": 4, "chain": 7, "piao": 3}, 512, id="the greatest"),
    ],
)
def test_known_hands(hand, fields, fan):
    assert next(score_hands([parse_hand({"hand": hand, **fields})]))["fan"] == fan


def test_the_official_calculators_answers(hangzhou_data):
    cases = [
        json.loads(line) for line in (hangzhou_data / "fan_cases.jsonl").read_text().splitlines()
    ]
    expected = [{name: case[name] for name in ("fan", "win", "baotou")} for case in cases]
    assert list(score_hands(map(parse_hand, cases))) == expected
    assert len(cases) == 185
