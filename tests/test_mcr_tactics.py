"""Routes against brute force, and the features and planner built on them."""

import random
from functools import cache
from itertools import combinations_with_replacement, permutations

import jax
import numpy as np
import pytest
from helpers import MCR, lane, masks, replay
from plain_mcr import PlainGame, meld_tiles, reference_fans

import mjjax
from mjjax.arena.self_play import self_play
from mjjax.arena.tournament import duel
from mjjax.core import distance, moves, tiles
from mjjax.core.suits import MARKS
from mjjax.core.suits import row as get_table_row
from mjjax.core.trees import select
from mjjax.core.view import DISCARDED, DRAWN, unseen
from mjjax.mcr import actions, routes, tactics
from mjjax.mcr.notation import TILES, tile_set
from mjjax.mcr.routes import FAMILIES, FAMILY_ROUTES, OUT_OF_REACH, Holding

CHOWS = [("Chi", t) for t in range(27) if 0 < t % 9 < 8]
PUNGS = [("Peng", t) for t in range(34)]
VERBS = {moves.CHOW: "Chi", moves.PUNG: "Peng", moves.CONCEALED_KONG: "AnGang"}


def holding(hand, melds=()):
    slots = [(moves.CHOW if k == "Chi" else moves.PUNG, t) for k, t in melds] + [(0, -1)] * 4
    return Holding(hand, *np.array(slots[:4], np.int8).T)


def nearest(found, family):
    members = FAMILY_ROUTES[FAMILIES.index(family)]
    steps, helpful = found.distance[members], (found.core | found.free)[:, members]
    return steps.min(), tiles.unpack(helpful.T[steps == steps.min()]).any(0)


def shifted_chows():
    for suits in permutations(range(3)):
        for middle in range(1, 6):
            yield [("Chi", 9 * suit + middle + step) for step, suit in enumerate(suits)]


@cache
def four_sets(family):
    """Every (four sets, pairs allowed) of a family, spelt out."""
    if family == "Mixed Shifted Chows":
        return [([*core, last], range(34)) for core in shifted_chows() for last in CHOWS + PUNGS]
    if family == "Mixed Shifted, All Chows":
        return [([*core, last], range(27)) for core in shifted_chows() for last in CHOWS]
    if family == "Pure Straight":
        cores = [[("Chi", 9 * suit + m) for m in (1, 4, 7)] for suit in range(3)]
        return [([*core, last], range(34)) for core in cores for last in CHOWS + PUNGS]
    if family == "All Types, Dragon Pair":
        suits = [[s for s in CHOWS + PUNGS if s[1] // 9 == suit] for suit in range(3)]
        return [
            ([w, t, b, f], range(31, 34))
            for w in suits[0]
            for t in suits[1]
            for b in suits[2]
            for f in PUNGS[27:31]
        ]
    stocks = {
        "All Pungs": [range(34)],
        "Full Flush": [range(start, start + 9) for start in (0, 9, 18)],
        "Upper or Lower Four": [[t for t in range(27) if low <= t % 9 < low + 4] for low in (0, 5)],
    }[family]
    kinds = PUNGS if family == "All Pungs" else CHOWS + PUNGS
    return [
        (list(sets), stock)
        for stock in stocks
        for sets in combinations_with_replacement(
            [s for s in kinds if set(meld_tiles(*s)) <= set(stock)], 4
        )
    ]


@cache
def targets(family):
    """The tiles [n, 34] of every hand of a family, and how often [n, 55] it has each set."""
    found, kinds = four_sets(family), CHOWS + PUNGS
    sets = np.eye(55, dtype=np.int8)[[[kinds.index(s) for s in four] for four, _ in found]].sum(
        1, np.int8
    )
    owner, pair = np.array([(n, tile) for n, (_, pairs) in enumerate(found) for tile in pairs]).T
    spelt = np.array([np.bincount(meld_tiles(*s), minlength=34) for s in kinds], np.int8)
    hands = (sets @ spelt)[owner] + 2 * np.eye(34, dtype=np.int8)[pair]
    return hands, sets[owner]


@pytest.mark.parametrize(
    "family",
    ["Mixed Shifted Chows", "Mixed Shifted, All Chows", "Pure Straight", "All Pungs",
     "All Types, Dragon Pair", "Full Flush", "Upper or Lower Four"],
)  # fmt: skip
def test_routes_equal_brute_force(family):
    rng, (hands, sets), kinds = random.Random(0), targets(family), CHOWS + PUNGS
    possible, exact = hands.max(1) <= 4, 0
    for _ in range(40):
        # A hand of the family with some sets melded and some tiles swapped, or one from anywhere.
        start = rng.choice(np.flatnonzero(possible))
        melds = rng.sample(
            [kinds[k] for k in np.repeat(np.arange(55), sets[start])], rng.randrange(4)
        )
        melds = melds if rng.random() < 0.8 else rng.sample(CHOWS, len(melds))
        melded = np.bincount([t for meld in melds for t in meld_tiles(*meld)], minlength=34)
        held = np.repeat(np.arange(34), np.maximum(hands[start] - melded, 0)).tolist()
        held = rng.sample(held, rng.randrange(14 - 3 * len(melds)))
        while len(held) < 13 - 3 * len(melds):
            tile = rng.randrange(34)
            held += [tile] * int(held.count(tile) + melded[tile] < 4)
        own = (np.bincount(held, minlength=34) + melded).astype(np.int8)
        fits = (sets >= np.bincount([kinds.index(m) for m in melds], minlength=55)).all(1)
        lacking = np.maximum(hands[fits & possible] - own, 0)
        best = lacking.sum(1).min(initial=OUT_OF_REACH)
        steps, improving = nearest(routes.progress(holding(tiles.packed(held), melds)), family)
        if (np.maximum(hands[fits & ~possible] - own, 0).sum(1) <= best).any():
            assert best - 1 <= steps <= best, (held, melds)  # a fifth copy would do as well
        else:
            assert steps == best, (held, melds)
            assert (improving == lacking[lacking.sum(1) == best].any(0)).all(), (held, melds)
            exact += 1
    assert exact >= 10


@pytest.mark.parametrize(
    ("hand", "melds", "family", "steps"),
    [
        ("W123456789 B1111", [], "Any Shape", 2),  # no wait on a fifth copy
        ("W123456789 B1", [("Peng", TILES["B1"])], "Any Shape", 2),  # nor with three in a meld
        ("W1111 T2233 B445 F12", [], "Seven Pairs", 2),
        ("W19 T19 B19 F1234 J12 W5", [], "Thirteen Orphans", 2),
        ("W147 T258 B36 F1234 J1", [], "Honors and Knitted Tiles", 1),
        ("W147 T258 B36 F22", [("Chi", 1)], "Knitted Straight", 1),
        ("J1122 W123456 T55 B9", [], "Two Dragon Pungs", 2),
    ],
)
def test_known_distances(hand, melds, family, steps):
    assert nearest(routes.progress(holding(tile_set(hand), melds)), family)[0] == steps


def test_last_set_bit_operations_equal_the_distance_table():
    rng, hand_count = np.random.default_rng(0), 50_000
    # Tiles come from a window of 1 to 34 kinds, so that sets and pairs often compete for them.
    first_kind, width = rng.integers(34, size=(2, hand_count, 1))
    drawn = (first_kind + rng.integers(width + 1, size=(hand_count, 11))) % 34
    is_held = np.arange(11) < rng.integers(12, size=(hand_count, 1))
    counts = ((drawn[..., None] == np.arange(34)) & is_held[..., None]).sum(1)
    hands = tiles.pack(np.minimum(counts, 4)).T
    needs_set, chow_only = rng.random((2, hand_count)) < [[0.8], [0.3]]
    stock = np.where(chow_only, tiles.packed(range(27))[:, None], tiles.packed(range(34))[:, None])
    table_rows = get_table_row(hands & 7 * stock | MARKS[:, None])
    expected_steps, expected_improving = distance.nearest(table_rows, 1 * needs_set, 1, chow_only)

    held = [tiles.at_least(hands, copies) for copies in (1, 2, 3)]
    suited, honours = [tiles.to_bitboard(words) for words in held], [words[3] for words in held]
    steps, *improving = distance.measure_last_set(suited, honours, needs_set, chow_only)
    np.testing.assert_array_equal(steps, expected_steps)
    np.testing.assert_array_equal(tiles.from_bitboard(*improving), expected_improving & stock)


@pytest.mark.parametrize(("route_count", "count"), [(178, 28), (15, 6)])
def test_list_nearest_equals_a_stable_sort(route_count, count):
    rng = np.random.default_rng(0)
    distances = rng.integers(rng.integers(16, size=(500, 1)), 16, (500, route_count), np.int32)
    indices = jax.jit(jax.vmap(lambda steps: routes.list_nearest(steps, count)))(distances)
    np.testing.assert_array_equal(indices, np.argsort(distances, kind="stable")[:, :count])


@pytest.fixture(scope="module")
def seeded_views(tmp_path_factory):
    """A fifth of the decisions of eight seeded games, with claims and ready hands."""
    path = tmp_path_factory.mktemp("records") / "games.txt"
    path.write_text("".join(PlainGame(seed).text for seed in range(8)))
    views = replay(path)[1].view
    return select(views, views.hand.sum(1) % 5 == 0)


def map_with_numpy(function, views):
    results = [function(lane(views, index)) for index in range(len(views.seat))]
    return jax.tree.map(lambda *rows: np.stack(rows), *results)


def compute_checksum(array):
    """A sum of magnitudes, weighted by index within a row and independent of the rows' order."""
    totals = np.abs(np.asarray(array, np.float64)).sum(0).ravel()
    return totals @ (1 + np.arange(len(totals)) * 37 % 101)


def test_tactics_equal_release_0_1_0(seeded_views):
    found = map_with_numpy(tactics.tactics, seeded_views)
    expected = [808186, 24809222, 9396006315361, 14788700, 34892]
    assert [compute_checksum(field) for field in found] == expected


def test_choices_equal_release_0_1_0_under_numpy_and_jax(seeded_views):
    observe = MCR.layout("choices").observe
    found = map_with_numpy(observe, seeded_views)
    expected = [809908.0, 778821.83, 1542101.01, 268449.91]
    np.testing.assert_allclose([compute_checksum(field) for field in found], expected, rtol=1e-6)
    for ours, compiled in zip(found, jax.jit(jax.vmap(observe))(seeded_views), strict=True):
        assert ours.dtype == compiled.dtype
        np.testing.assert_allclose(ours, compiled, atol=1e-4)


@pytest.fixture(scope="module")
def planner_games():
    return next(self_play(MCR, mjjax.load_player("rule:planner"), 512, seed=0))


def test_features_of_real_positions(planner_games):
    found = select(planner_games[1].rows, slice(1200))
    features = jax.device_get(jax.jit(jax.vmap(tactics.tactics))(found.view))
    legal, ready = masks(found) & (actions.ACTION_KINDS != moves.WIN), 0
    for row in range(len(legal)):
        view, ours = lane(found.view, row), lane(features, row)
        assert ours.action[ours.action >= 0].tolist() == np.flatnonzero(legal[row]).tolist()
        left = tiles.unpack(unseen(view))
        assert (ours.copies == (tiles.unpack(ours.improving) * left).sum(2)).all()
        slot = ours.action.tolist().index(found.action[row]) if found.action[row] > 1 else 0
        hand, kinds, named = tactics.after(tactics.holding_of(view), ours.action[slot])
        if tiles.size(hand) % 3 == 1 and (row % 8 == 0 or ours.distance[slot].min() == 1):
            held = np.repeat(np.arange(34), tiles.unpack(hand)).tolist()
            melds = [(VERBS.get(kind, "Gang"), tile) for kind, tile in zip(kinds, named) if kind]
            own = held + [tile for meld in melds for tile in meld_tiles(*meld)]
            winds = int(view.seat), int(view.context.prevalent_wind)
            for tile in (t for t in range(34) if own.count(t) < 4):
                for drawn in (False, True):
                    fans = reference_fans(
                        melds, held, tile, drawn, bool(left[tile] == 1), False, False, *winds
                    )
                    slack = "Knitted Straight" in fans
                    assert (
                        0 <= sum(fans.values()) - ours.winning_fan[slot, int(drawn), tile] <= slack
                    )
                    ready += bool(fans)
    assert ready > 200


def test_the_default_layout_is_current_at_a_claim(planner_games):
    found = planner_games[1].rows
    claims = select(found, np.flatnonzero(found.view.phase == DISCARDED)[:300])
    planes = np.asarray(jax.jit(jax.vmap(MCR.layout("default").observe))(claims.view)).reshape(
        300, -1, 36
    )
    for row, seen in enumerate(planes):
        view = lane(claims.view, row)
        source, river = (view.turn - view.seat) % 4, view.river[view.river < 255]
        assert np.argwhere(seen[38:42]).tolist() == [[source, view.tile]]
        assert seen[6:22].sum() == len(river)
        assert (seen[42:46].sum(0)[:34] == tiles.unpack(unseen(view))).all()
        order = np.zeros((4, 36), int)
        for place, code in enumerate(river.tolist()):
            order[(code - view.seat) % 4, code // 4] = 101 - len(river) + place
        assert (seen[46:50] == order).all()
        assert (seen[50:54, 0] == np.roll(21 - view.draws, -view.seat)).all()


def test_the_planner_finishes_games_like_strong_bots(planner_games):
    tally, _ = planner_games
    assert tally.wins.sum(1).mean() > 0.93
    assert tally.discards.sum(1).mean() < 52


def test_the_planner_beats_random_play():
    players = {name: mjjax.load_player(name) for name in ("rule:planner", "random")}
    assert duel(MCR, players, 256)["rule:planner"].win_rate > 0.7


def test_the_planner_discards_like_the_ladder_bots(mcr_data):
    _, found = replay(*sorted((mcr_data / "botzone_logs").iterdir())[28:56])
    discards = (found.view.phase == DRAWN) & (actions.ACTION_KINDS[found.action] == moves.DISCARD)
    found = select(found, discards)
    chosen = jax.jit(jax.vmap(mjjax.load_player("rule:planner")))(found.view, masks(found), None)
    assert (chosen == found.action).mean() >= 0.60
