import random
from collections import Counter

import jax
import numpy as np
import pytest
from helpers import json_lines
from plain_mcr import NAMES, meld_tiles, reference_fans

from mjjax.core.tiles import one
from mjjax.mcr import shapes
from mjjax.mcr.fan import Win, total_fan
from mjjax.mcr.fan_list import FANS
from mjjax.mcr.hands import parse_hand, score_hands, written_fields

WAITS = {"Edge Wait", "Closed Wait", "Single Wait"}
MELD_WORDS = {"Chi": "chow", "Peng": "pung", "Gang": "kong", "AnGang": "concealed-kong"}
KNITS = [[9 * s + k + 3 * i for s, k in enumerate(order) for i in range(3)] for order in
         [(0, 1, 2), (0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0)]]  # fmt: skip
HONOURS, TERMINALS = list(range(27, 34)), [0, 8, 9, 17, 18, 26]
STOCKS = [
    *[list(range(34))] * 3,
    *(list(range(9)), [*range(9, 18), *HONOURS], HONOURS, TERMINALS, TERMINALS + HONOURS),
    *([t for t in range(27) if low <= t % 9 < low + n] for n in (3, 4, 5) for low in (0, 3, 5, 6)),
    *([10, 11, 12, 14, 16, 32], [10, 12, 13, 14, 16, 17, *range(18, 23), 25, 26, 33]),
]


def score(text, **flags):
    return next(score_hands([parse_hand(written_fields(text) | flags)]))


@pytest.mark.parametrize(
    ("hand", "fan"),
    [
        pytest.param("T13347 W12369 B258 + W3", 16, id="no wait on a knitted kind"),
        pytest.param("T1122233334444 + T2", 88, id="the best of several readings"),
        pytest.param("[pung F4] W78889 B11888 + W8", 8, id="two waits earn no wait fan"),
        pytest.param("[concealed kong W1] [pung T2] T78999 B44 + T9", 9, id="hog beside a kong"),
        pytest.param("[chow T7] W147 T369 B25 F22 + B8", 12, id="knitted straight is no chicken"),
        pytest.param("[chow B8] B1112345699 + B4", 26, id="nine gates must be concealed"),
        pytest.param("[chow B2] B345 T456 B88 J33 + B8", 8, id="reversible"),
        pytest.param("[chow W2] W345 T456 W88 J33 + W8", 1, id="reversible, suits swapped"),
        pytest.param("[chow T3] T23466688 J22 + T8", 89, id="all green"),
        pytest.param("[chow T7] T67844422 J22 + T2", 7, id="all green, reflected"),
        pytest.param("[chow T3] T23466688 J11 + T8", 7, id="all green, other dragon"),
        pytest.param("W1122334455667 + W7", 88, id="seven shifted pairs"),
        pytest.param("W123456789 B1111 + B2", 0, id="incomplete"),
        pytest.param("W11 T11 B11 F11 B234567 ", 0, id="four pairs are not a hand"),
    ],
)
def test_known_hands(hand, fan):
    assert score(hand)["fan"] == fan


@pytest.mark.parametrize(
    ("hand", "name"),
    [
        ("B1112345678999 + B5", "Nine Gates"),
        ("W112233778899 W5 + W5", "Pure Terminal Chows"),
        ("W123789 T123789 B5 + B5", "Three-Suited Terminal Chows"),
        ("[chow W2] [pung T4] B567 B78 F44 + B9", "Chicken Hand"),
    ],
)
def test_the_rarest_fans(hand, name):
    assert name in score(hand)["names"]


def random_hand(rng):
    """Melds and the other tiles: nearly always complete, and sometimes with one tile changed."""
    stock, melds, form = rng.choice(STOCKS), [], rng.random()
    middles = [t for t in stock if t < 27 and 0 < t % 9 < 8 and {t - 1, t + 1} <= set(stock)]
    if form < 0.1:
        return [], rng.choices(stock, k=7) * 2
    if form < 0.13:
        return [], rng.sample(rng.choice(KNITS) + HONOURS, 14)
    if form < 0.14:
        return [], [*TERMINALS, *HONOURS, rng.choice(TERMINALS + HONOURS)]
    tiles = [rng.choice(stock)] * 2 + (rng.choice(KNITS) if form < 0.22 else [])
    chows, opened = rng.random() * 1.3 * bool(middles), rng.choice([0, 0.3, 0.9])
    for _ in range(4 if len(tiles) == 2 else 1):
        kind, tile = (
            ("Chi", rng.choice(middles)) if rng.random() < chows else ("Peng", rng.choice(stock))
        )
        if rng.random() < opened:
            melds.append((kind if kind == "Chi" else rng.choice(["Peng", "Gang", "AnGang"]), tile))
        else:
            tiles += meld_tiles(kind, tile)
    if rng.random() < 0.1:
        tiles[rng.randrange(len(tiles))] = rng.choice(stock)
    return melds, tiles


def test_agrees_with_pymahjonggb():
    rng, cases, expected = random.Random(0), [], []
    while len(cases) < 60_000:
        melds, tiles = random_hand(rng)
        if max(Counter(tiles + [t for meld in melds for t in meld_tiles(*meld)]).values()) > 4:
            continue
        tile = tiles.pop(rng.randrange(len(tiles)))
        shares = {"self_drawn": 0.4, "fourth_tile": 0.1, "kong": 0.1, "last_tile": 0.1}
        flags = {name: rng.random() < share for name, share in shares.items()}
        flags.update(seat_wind=rng.randrange(4), prevalent_wind=rng.randrange(4))
        fans = reference_fans(melds, tiles, tile, *flags.values())
        if "Knitted Straight" in fans and any(
            tile in k and set(k) <= {*tiles, tile} for k in KNITS
        ):
            fans = {name: points for name, points in fans.items() if name not in WAITS}
        hand, written = (
            " ".join(NAMES[t] for t in tiles),
            [f"{MELD_WORDS[k]} {NAMES[t]}" for k, t in melds],
        )
        cases.append({"hand": hand, "win": NAMES[tile], "melds": written, **flags})
        expected.append(sum(fans.values()))
    wins = [parse_hand(case) for case in cases]
    results = list(score_hands(wins))
    assert [c for c, r, fan in zip(cases, results, expected) if r["fan"] != fan][:3] == []
    missing = {fan.name for fan in FANS} - {name for result in results for name in result["names"]}
    assert missing <= {
        *("Flower Tiles", "Seven Shifted Pairs", "Nine Gates"),
        *("Pure Terminal Chows", "Three-Suited Terminal Chows"),
    }

    batch = Win(*map(np.array, zip(*wins)))
    assert jax.jit(jax.vmap(total_fan))(batch).tolist() == expected
    passes = np.asarray(jax.vmap(shapes.may_be_complete)(batch.hand + one(batch.tile)))
    assert passes[np.array(expected) > 0].all()
    assert [int(total_fan(win)) for win in wins[:500]] == expected[:500]


def test_the_list_is_whole():
    assert len({fan.name for fan in FANS}) == len({fan.chinese for fan in FANS}) == 82


def test_the_judges_cases(mcr_data):
    cases = json_lines(mcr_data / "fan_cases.jsonl.gz")
    assert len(cases) == 50_000
    assert [r["fan"] for r in score_hands(map(parse_hand, cases))] == [c["fan"] for c in cases]
