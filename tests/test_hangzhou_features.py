"""Observations, successor rows and memory, each checked against a plain count."""

import random
from collections import Counter

import jax
import numpy as np
import pytest
from hangzhou_positions import position
from helpers import lane, same
from plain_hangzhou import WILD, is_baotou, ordinary_distance, pairs_distance, plain_fan
from test_hangzhou_shapes import wild_heavy_hand

import mjjax
from mjjax.core import moves, tiles, turns
from mjjax.core.errors import InputError
from mjjax.core.view import DRAWN, OVER, unseen
from mjjax.hangzhou import actions, history, memory, rules
from mjjax.hangzhou.features import successor_rows
from mjjax.hangzhou.notation import TILE_NAMES
from mjjax.hangzhou.observe import LAYOUTS, observe
from mjjax.hangzhou.switches import Switches

ENV = mjjax.make("hangzhou", games=6, history=True)


@pytest.fixture(scope="module")
def table():
    """Every position of a six-game table in which a tenth of the moves are random."""
    policy, stray = (mjjax.load_player(spec, "hangzhou") for spec in ("rule:race", "random"))
    state, states, chosen = ENV.init(jax.random.key(4)), [], []
    while not state.terminated:
        key = jax.random.key(len(states))
        player = stray if len(states) % 10 == 9 else policy
        chosen.append(int(player(ENV.view(state), state.legal_action_mask, key)))
        states.append(jax.device_get(state))
        state = ENV.step(state, chosen[-1])
    states = jax.tree.map(lambda *leaves: np.stack(leaves), *states)
    return states, jax.device_get(jax.vmap(ENV.view)(states)), chosen


def test_tile_tokens_and_request(table):
    states, views, _ = table
    tokens, requests = jax.device_get(jax.vmap(ENV.observe)(states))
    assert ENV.observation_shape == ((34, 101), (202,))
    for row, (token, request) in enumerate(zip(tokens, requests)):
        view, mask = lane(views, row), states.legal_action_mask[row]
        assert (token[:, :4].sum(1) == view.counts).all()
        assert np.flatnonzero(token[:, 4 if view.phase == DRAWN else 5]).tolist() == [
            view.tile
        ] * int(view.tile >= 0)
        assert (token[:, 6] == mask[6:40]).all()
        assert (token[:, 7:11].sum(1) == tiles.unpack(unseen(view))).all()
        assert (request[60:] == mask).all()
        for place in range(4):
            seat, own = (view.seat + place) % 4, token[:, 25 + 19 * place :]
            river = [code // 4 for code in view.river.tolist() if code < 255 and code % 4 == seat]
            assert (own[:, :4].sum(1) == np.bincount(river, minlength=34)).all()
            assert (
                own[:, 4:8].sum(1) == tiles.unpack(moves.melded(*lane(view.melds[:2], seat)))
            ).all()
            assert np.argwhere(own[:, 13:16].T)[:, 1].tolist() == river[::-1][:3]
            assert request[8 * place] * 256 == view.context.scores[seat]
            assert round(request[8 * place + 2] * 14) == tiles.size(states.table.hands[row, seat])
        assert request[47:52].any()  # some kind of request
        if row % 25 == 0:
            jax.tree.map(
                lambda a, b: np.testing.assert_allclose(a, b, atol=1e-6),
                tuple(observe(view)),
                (token, request),
            )


def listed(counts):
    return np.repeat(np.arange(34), counts).tolist()


def without(hand, tile):
    return [*hand[: hand.index(tile)], *hand[hand.index(tile) + 1 :]]


def test_successor_rows(table):
    states, views, _ = table
    found = jax.jit(jax.vmap(successor_rows))(views)
    owners, features, looked = np.asarray(found.action), np.asarray(found.features), 0
    assert features.shape[1:] == (48, 720)
    assert not features[owners < 0].any()
    for row in range(len(owners)):
        view, legal = lane(views, row), np.flatnonzero(states.legal_action_mask[row])
        assert sorted(set(owners[row]) - {-1}) == legal.tolist()
        left = tiles.unpack(unseen(view)).astype(int)
        for owner, values in zip(owners[row], features[row]):
            if owner in (-1, actions.WIN):
                continue
            scalars, applies, fields = values[:71], values[71:142], values[142:].reshape(17, 34)
            assert not scalars[applies == 0].any()
            hand, melds = listed(np.rint(4 * fields[0]).astype(int)), round(4 * scalars[48])
            assert len(hand) == 13 - 3 * melds
            assert (4 * (fields[0] + fields[3]) == view.counts).all()
            steps = min(ordinary_distance(hand, melds), 99 if melds else pairs_distance(hand))
            waits = [t for t in range(34) if t != WILD and ordinary_distance([*hand, t], melds) < 0]
            own = 4 * (fields[0] + fields[2])
            assert scalars[28] == (bool(waits) and all(own[waits] == 4))  # ready on a fifth copy
            assert 8 * scalars[18] == steps or scalars[28]
            if steps > 1 or row % 6:
                assert applies[57] == (steps <= 1)
                continue
            chain, piao = (round(4 * value) for value in scalars[52:54])
            for tile in np.flatnonzero(left).tolist():
                assert round(2 ** (8 * fields[8, tile]) - 1) == plain_fan(
                    hand, tile, melds, chain, piao
                )
                rests = [without([*hand, tile], thrown) for thrown in {*hand, tile}]
                rests = [
                    r
                    for r in rests
                    if ordinary_distance(r, melds) == 0 or (not melds and pairs_distance(r) == 0)
                ]
                copies = [
                    sum(
                        n - (t == tile)
                        for t, n in enumerate(left)
                        if n and plain_fan(rest, t, melds)
                    )
                    for rest in rests
                ]
                assert round(136 * fields[13, tile]) == max(copies, default=0)
                assert fields[10, tile] == any(is_baotou(rest, melds) for rest in rests)
                looked += bool(rests)
    assert looked > 200
    np.testing.assert_allclose(successor_rows(lane(views, 30)).features, features[30], atol=5e-4)


def moves_made(table):
    """(game, seat, kind, tile) of every action that is not a pass."""
    states, _, chosen = table
    return [
        (
            states.game[row],
            states.current_player[row],
            actions.ACTION_KINDS[action],
            actions.action_tile(action, states.table.tile[row]),
        )
        for row, action in enumerate(chosen)
        if action != actions.PASS
    ]


def test_public_events_are_the_moves_and_only_grow(table):
    states, _, chosen = table
    events = jax.device_get(
        jax.jit(jax.vmap(lambda s: memory.public_events(ENV.view(s, 1))))(states)
    )
    lengths = (events.kind != history.NO_EVENT).sum(1)
    assert (
        np.diff(lengths)[(np.array(chosen[:-1]) == actions.PASS) & (np.diff(states.game) == 0)] == 0
    ).all()
    for row, length in enumerate(lengths):
        assert same(lane(events[:-1], (row, slice(length))), lane(events[:-1], (-1, slice(length))))
    last = lane(events, -1)
    made = (last.kind != history.NO_EVENT) & (last.kind < history.START)
    told = list(zip(last.game[made], (last.seat[made] + 1) % 4, last.kind[made], last.tile[made]))
    assert told == moves_made(table)[: len(told)]
    assert len(told) >= len(moves_made(table)) - 1
    assert (last.kind == history.START).sum() == 6
    pengs = last.kind == moves.PUNG
    assert (last.claimed[pengs] == last.tile[pengs]).all()
    assert (
        last.source[last.kind == moves.CHOW] == (last.seat[last.kind == moves.CHOW] - 1) % 4
    ).all()
    walls = states.table.wall[np.searchsorted(states.game, range(6))]
    assert [listed(hand) for hand in last.opening_hands[:6]] == np.sort(walls[:, 13:26]).tolist()


def test_a_view_holds_no_other_seats_opening_hand(table):
    hands = ENV.view(lane(table[0], -1), 2).context.history.opening_hands
    assert np.flatnonzero(hands.any((0, 2))).tolist() == [2]


def test_summaries_and_profiles(table):
    states, _, _ = table
    row = np.argmax(states.game == 5)  # five games over, the sixth just dealt
    view = jax.device_get(ENV.view(lane(states, row), 1))
    summaries, profiles = memory.game_summaries(view), memory.opponent_profiles(view)
    assert (summaries.shape, profiles.shape) == ((18, 304), (3, 193))
    np.testing.assert_allclose(jax.jit(memory.game_summaries)(view), summaries, atol=1e-5)
    np.testing.assert_allclose(jax.jit(memory.opponent_profiles)(view), profiles, atol=1e-5)
    assert summaries.any(1).tolist() == [True] * 5 + [False] * 13

    made, seats = [move for move in moves_made(table) if move[0] < 5], [1, 2, 3, 0]
    ends = np.searchsorted(states.game, range(1, 6))
    thrown = Counter((game, seat, tile) for game, seat, kind, tile in made if kind == moves.DISCARD)
    counts = np.array([[[thrown[g, s, t] for t in range(34)] for s in seats] for g in range(5)])
    assert (4 * summaries[:5, :272].reshape(5, 4, 68)[..., :34] == counts).all()
    assert (summaries[:5, 272:276] == (states.outcome.winner[ends, None] == seats)).all()
    assert (64 * summaries[:5, 281:285] == states.rewards[ends][:, seats]).all()
    assert (256 * summaries[4, 289:293] == view.context.scores[seats]).all()
    np.testing.assert_allclose(
        2 ** (8 * summaries[:5, 293]) - 1, states.outcome.fan[ends], rtol=1e-5
    )
    for profile, seat, own in zip(profiles, seats[1:], counts.sum(0)[1:]):
        np.testing.assert_allclose(profile[:34], (own + 1) / (own.sum() + 34), rtol=1e-5)
        assert 5 * profile[136] == pytest.approx((states.outcome.winner[ends] == seat).sum())
        assert 5 * profile[140] == pytest.approx(sum(m[1:3] == (seat, moves.PUNG) for m in made))
        assert 5 * profile[144] == pytest.approx(own[WILD])


def test_memory_is_neither_kept_nor_invented_without_history():
    env = mjjax.make("hangzhou", games=18)
    view = env.view(env.init(jax.random.key(0)))
    assert view.context.history == rules.new_context().history == ()
    with pytest.raises(InputError, match="history=True"):
        memory.public_events(view)


def test_a_worked_row_and_request():
    """The dealer has made a piao, and pengs; throwing its other wild would be a second one."""
    steps = "discard 5z", "discard 1p", "peng"
    table, _ = position({0: "123456789m11p55z"}, "5z 1p", *steps)
    view = turns.view_of(rules.RULES, table, 0)
    owners, rows = successor_rows(view).action, successor_rows(view).features
    row, left = rows[owners == actions.FIRST_DISCARD + WILD][0], tiles.unpack(unseen(view))
    total = int(left.sum())
    assert total == 136 - 11 - 3 - 1

    def log(value):
        return np.log2(1 + value) / 8

    # One wild is left, so a natural draw is 2 x 4 fan and the fourth white doubles that.
    mean = (8 * (total - 1) + 16) / total
    expected = [
        *(0, 0, 1, 0, 0, 0, 0, 0, 0, 0),
        *(0, 0, total / 136, 1, 0, 0, 0, 0, 0, 0, total / 136, 1),
        *(1, total / 136, 1, total / 136, 1, 1, 0, 1),
        *(0, 0, log(8), log(mean), log(16), log(8 * 24), log(mean * 24), log(16 * 24), mean / 32),
        *(0, 0, 0, 0, 0, 1 / 4, 0, 3 / 4, ((8 + total / 136) / 9 + 3 / 4 + 1 + 2 / 4) / 4),
        *(1 / 4, 0, 0, 0, 2 / 4, 2 / 4, 0, 1, 1),
        *(1, 1, 1, log(mean * 24), 1, 1 / total),
        *(total / 136, 62 / 64, 15 / 16, 1, 1, 0, 0, 0),
    ]
    np.testing.assert_allclose(row[:71], expected, atol=3e-4)
    assert np.flatnonzero(row[71:142] == 0).tolist() == [14, 15, 16, 17, 30, 31]
    fields = row[142:].reshape(17, 34)
    assert fields[[4, 6, 7]].all()
    assert [np.flatnonzero(fields[n]).tolist() for n in (5, 11, 15, 16)] == [
        [],
        [9],
        list(range(9)),
        [],
    ]

    request = observe(view).request
    np.testing.assert_allclose(request[:8], [0, 1, 11 / 14, 1 / 4, 0, 0, 1 / 4, 1 / 4], atol=1e-6)
    own = [62 / 64, 15 / 16, 0, 1, 0, 0, 0, 0, 1 / 4, 1 / 4, 2 / 4, 1, 0, 0, 0, 0, 1, 0, 0, 0]
    np.testing.assert_allclose(request[32:60], [*own, 1 / 18, 0, 0, 0, 1, 1, 0, 0], atol=1e-6)


def test_memory_does_not_depend_on_the_others_tiles(table):
    state = lane(table[0], -1)
    context, others = state.table.context, np.arange(4) != 1
    hands = np.where(others[:, None], 0o111, context.history.opening_hands)
    context = context._replace(
        history=context.history._replace(opening_hands=hands), piao=context.piao + others
    )
    changed = state._replace(
        table=state.table._replace(context=context, wall=state.table.wall[::-1])
    )
    assert same(ENV.view(state, 1), ENV.view(changed, 1))


def play_seeded_views(seed):
    """Views of one numpy game of random moves, with a nearly complete hand for the dealer."""
    rng = random.Random(seed)
    hand = next(hand for hand, melds in iter(lambda: wild_heavy_hand(rng), None) if not melds)
    switches = {name: rng.random() < 0.5 for name in Switches._fields}
    table, mask = position({0: "".join(TILE_NAMES[tile] for tile in hand)}, "", **switches)
    for step in range(8 * seed + 1):
        if step % 32 == 0:
            yield turns.view_of(rules.RULES, table, turns.actor(table))
        legal = [action for action in np.flatnonzero(mask).tolist() if action != actions.WIN]
        table, mask = turns.prompt(
            rules.RULES, turns.play(rules.RULES, table, np.int32(rng.choice(legal)))[0]
        )
        if table.phase == OVER:
            return


@pytest.fixture(scope="module")
def seeded_views():
    return [view for seed in range(20) for view in play_seeded_views(seed)]


def stack_trees(trees):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def compute_checksum(array):
    """A weighted sum, in which a float's rounding error stays small."""
    return float(array.ravel() @ np.sin(np.arange(array.size) ** 2 % 1009))


def compute_row_features(view):
    rows = successor_rows(view)
    return rows.action, rows.features


# By output array, computed with release 0.1.0, whose networks depend on these values.
RELEASE_CHECKSUMS = {
    "default": [432.4146, 20.1299],
    "tactical": [3970.4414],
    "choices": [-42.9641, -183.2465, -42.8102, 217.0509],
    "successor_rows": [265.1452, 1791.1129],
}


@pytest.mark.parametrize("name", RELEASE_CHECKSUMS)
def test_features_equal_the_release_values_under_numpy_and_jax(seeded_views, name):
    compute = compute_row_features if name == "successor_rows" else LAYOUTS[name].observe
    expected = jax.tree.leaves(stack_trees(map(compute, seeded_views)))
    assert [*map(compute_checksum, expected)] == pytest.approx(RELEASE_CHECKSUMS[name], abs=2e-3)
    if name != "successor_rows":  # `test_successor_rows` runs it under JAX
        actual = jax.tree.leaves(jax.jit(jax.vmap(compute))(stack_trees(seeded_views)))
        for actual_array, expected_array in zip(actual, expected, strict=True):
            assert actual_array.dtype == expected_array.dtype
            np.testing.assert_allclose(actual_array, expected_array, atol=1e-4)
