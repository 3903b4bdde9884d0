"""The engine against an independent referee, against the judge, and on set positions."""

import jax
import numpy as np
import pytest
from helpers import MCR, json_lines, masks, replay

import mjjax
from mjjax.arena.reading import read_games
from mjjax.core import moves, record, turns
from mjjax.core.backend import lookup
from mjjax.core.view import OVER, on_offer
from mjjax.mcr import actions
from mjjax.mcr.notation import TILES, parse_tiles
from mjjax.mcr.rules import RULES, Context, fan_on_offer, legal_mask


def test_every_decision_agrees_with_the_plain_referee(plain_games, tmp_path):
    (tmp_path / "games.txt").write_text("".join(game.text for game in plain_games))
    verdicts, found = replay(tmp_path / "games.txt")
    assert [(v.error, v.scores, v.fan) for v in verdicts] == [
        (None, g.scores, g.fan) for g in plain_games
    ]
    expected = [row for game in plain_games for row in sorted(game.rows, key=lambda row: row.seat)]
    assert found.view.seat.tolist() == [row.seat for row in expected]
    assert found.action.tolist() == [row.action for row in expected]
    assert [np.flatnonzero(mask).tolist() for mask in masks(found)] == [
        row.legal for row in expected
    ]
    planes = jax.jit(jax.vmap(MCR.layout("kdens3").observe))(found.view)
    np.testing.assert_array_equal(planes, np.stack([row.planes for row in expected]))


def test_those_games_reach_the_rare_rules(plain_games):
    assert set().union(*(game.tags for game in plain_games)) >= {
        *("Chi", "Peng", "Gang", "AnGang", "BuGang"),
        *("Peng over Chi", "Gang over Chi", "Hu over Chi", "Hu over Peng"),
        *("Robbing The Kong", "Out with Replacement Tile", "Last Tile"),
        *("Last Tile Draw", "Last Tile Claim"),
    }


def wall_with(hands, draws):
    """A wall that deals these hands and draws, by seat, and whatever is left to the rest."""
    wanted = [[parse_tiles(part.get(seat, "")) for part in (hands, draws)] for seat in range(4)]
    spare = [tile for tile in range(34) for _ in range(4)]
    for tile in [tile for seat in wanted for part in seat for tile in part]:
        spare.remove(tile)
    spare = np.random.default_rng(0).permutation(spare).tolist()
    parts = [
        part + [spare.pop() for _ in range(n - len(part))]
        for s in wanted
        for part, n in zip(s, (13, 21))
    ]
    return np.concatenate(parts).reshape(4, 34)[:, ::-1].ravel()


def play_out(wall, *steps):
    """Plays under numpy, passing on offers until the next step is legal; gives table and mask."""
    table, mask = turns.prompt(RULES, turns.deal(RULES, wall, Context(np.int32(0))))
    for step in [*steps, None]:
        while mask[actions.PASS] and step not in map(actions.describe, np.flatnonzero(mask)):
            table, mask = turns.prompt(RULES, turns.play(RULES, table, np.int32(actions.PASS))[0])
        if step:
            action = next(a for a in np.flatnonzero(mask) if actions.describe(a) == step)
            table, mask = turns.prompt(RULES, turns.play(RULES, table, np.int32(action))[0])
    return table, mask


@pytest.mark.parametrize(("third", "fan"), [("B5", 11), ("J1", 7)])
def test_a_self_drawn_fourth_tile_counts_once(third, fan):
    hands = {0: "W1 B5", 1: "W23678 T234 B34 F33 J2", 2: "B5", 3: f"{third} J3"}
    wall = wall_with(hands, {1: "B5"})
    thrown = ["W1", None, "J2", "B5", third, "B5"]
    table, mask = play_out(wall, *(f"discard {t}" if t else "chow W2" for t in thrown))
    assert fan_on_offer(turns.view_of(RULES, table, 1)) == fan
    assert mask[actions.WIN] == (fan >= 8)


def test_a_seat_that_melds_instead_of_winning_must_discard():
    wall = wall_with({0: "W1", 1: "W1123456789 W999"}, {})
    table, mask = play_out(wall, "discard W1", "pung W1")
    assert turns.actor(table) == 1
    assert set(actions.ACTION_KINDS[mask]) == {moves.DISCARD}


def test_the_nearest_of_two_winners_takes_the_tile():
    hands = {0: "W123456789 B11 T23", 1: "T1", 3: "W123456789 B22 T23"}
    table, _ = play_out(wall_with(hands, {0: "J1"}), "discard J1")
    for action in (actions.encode(moves.DISCARD, TILES["T1"]), actions.WIN, actions.WIN):
        while not (mask := turns.prompt(RULES, table)[1])[action]:
            assert mask[actions.PASS]
            table, _ = turns.play(RULES, table, np.int32(actions.PASS))
        table, outcome = turns.play(RULES, table, np.int32(action))
    assert (outcome.winner, outcome.source) == (3, 1)


def test_a_table_starts_from_a_given_wall(plain_games):
    game, env = plain_games[0], mjjax.make("mcr")
    state = jax.jit(env.init)(jax.random.key(0), np.array(game.wall), prevalent_wind=2)
    assert env.view(state, 3).counts.tolist() == np.bincount(game.wall[-13:], minlength=34).tolist()
    assert env.view(state).tile == game.wall[20]
    assert env.view(state).context.prevalent_wind == 2
    with pytest.raises(ValueError, match="four of each"):
        env.init(jax.random.key(0), np.zeros(136, int))


@pytest.mark.parametrize(
    ("name", "games"),
    [
        ("judge_games.jsonl.gz", 1600),
        ("real_games.jsonl.gz", 82),
        ("botzone_logs", 66),
        ("official_sample.txt", 16),
        ("official_sample_fixed_hu.txt", 16),
    ],
)
def test_the_judges_games(mcr_data, name, games):
    assert [verdict.error for verdict in replay(mcr_data / name)[0]] == [None] * games


def judge_answer(response, offer):
    """The action that a Botzone response stands for, or None if it is not one of the 235."""
    verb, *tiles = response.split(" ")
    if not all(tile in TILES for tile in tiles):
        return None
    tiles = [TILES[tile] for tile in tiles]
    forms = {
        ("PASS", 0): lambda: (moves.PASS,),
        ("HU", 0): lambda: (moves.WIN,),
        ("PLAY", 1): lambda: (moves.DISCARD, tiles[0]),
        ("GANG", 1): lambda: (moves.CONCEALED_KONG, tiles[0]),
        ("BUGANG", 1): lambda: (moves.ADDED_KONG, tiles[0]),
        ("GANG", 0): lambda: (moves.EXPOSED_KONG, offer, offer),
        ("PENG", 1): lambda: (moves.PUNG, offer, offer),
        ("CHI", 2): lambda: (moves.CHOW, tiles[0], offer),
    }
    try:
        return actions.encode(*forms[verb, len(tiles)]())
    except (KeyError, ValueError):
        return None


def positions(path):
    """Plays transcripts by `env.step`, yielding the game, a moment, and each seat's fan and mask.

    A moment is (moves made in turn, whether the last one's tile is on offer).
    """
    env, records = mjjax.make("mcr"), list(read_games([path]))
    walls, winds = zip(*((found.wall, found.context.prevalent_wind) for found in records))
    start = jax.vmap(lambda wall, wind: env.init(jax.random.key(0), wall, prevalent_wind=wind))
    state, step = jax.jit(start)(np.array(walls), np.array(winds)), jax.jit(jax.vmap(env.step))

    @jax.jit
    @jax.vmap
    def offer_made(state, action):
        # `step` goes past an offer that nobody can take; this stops on it, to see each seat's fan.
        kind, tile = (lookup(t, action) for t in (actions.ACTION_KINDS, actions.ACTION_TILES))
        return seats(
            turns.make_move(RULES, state.table, moves.Move(state.current_player, kind, tile))
        )

    def seats(table):
        views = jax.vmap(lambda seat: turns.view_of(RULES, table, seat))(np.arange(4))
        fans = jax.vmap(fan_on_offer)(views)
        return fans, jax.vmap(legal_mask)(views, fans)

    played, live, in_turn = (
        np.zeros(len(records), int),
        set(range(len(records))),
        jax.jit(jax.vmap(seats)),
    )
    while live:
        now, chosen, movers = jax.device_get(state), np.zeros(len(records), np.int32), []
        fans, legal = jax.device_get(in_turn(state.table))
        assert (legal[np.arange(len(records)), now.current_player] == now.legal_action_mask).all()
        for game in sorted(live):
            script, phase = records[game].turns, now.table.phase[game]
            if on_offer(phase):
                chosen[game] = script[played[game] - 1, record.ANSWERS + now.current_player[game]]
                continue
            yield game, (played[game], False), fans[game], legal[game]
            if phase == OVER or played[game] == len(script):
                live.remove(game)
            else:
                chosen[game] = script[played[game], record.ACTION]
                played[game] += 1
                movers.append(game)
        fans, legal = jax.device_get(offer_made(state, chosen))
        yield from ((game, (played[game], True), fans[game], legal[game]) for game in movers)
        state = step(state, chosen)


def moment_of(game, turn):
    verbs = [event.split()[0] for event in game["events"][: turn + 1]]
    made = sum(verb in ("PLAY", "PENG", "CHI", "ANGANG", "BUGANG") for verb in verbs)
    return made, verbs[-1] != "DRAW"


@pytest.mark.parametrize("name", ["judge_games.jsonl.gz", "real_games.jsonl.gz"])
def test_every_winning_shape_that_the_judge_saw(mcr_data, name):
    expected = {
        (number, moment_of(game, turn), seat, fan, fan >= 8)
        for number, game in enumerate(json_lines(mcr_data / name))
        for turn, seat, fan in game["can_hu"]
    }
    found = {
        (game, moment, seat, fans[seat], legal[seat, actions.WIN])
        for game, moment, fans, legal in positions(mcr_data / name)
        for seat in np.flatnonzero(fans | legal[:, actions.WIN])
    }
    assert found == expected


def test_the_judges_faults_are_masked(mcr_data):
    games, checked = json_lines(mcr_data / "judge_faults.jsonl.gz"), 0
    legal = {
        (g, moment): mask for g, moment, _, mask in positions(mcr_data / "judge_faults.jsonl.gz")
    }
    for number, game in enumerate(games):
        event, seat = game["events"][-1].split(), game["player"]
        if seat is None or event[0] == "GANG":
            continue
        response = game["responses"][seat][-1]
        action = judge_answer(response, TILES[event[-1]])
        mask = legal[number, moment_of(game, len(game["events"]))][seat]
        if action is not None:
            # A chow or pung that is legal was a fault only for the discard sent with it.
            assert not mask[action] or response.startswith(("CHI", "PENG")), game["id"]
            checked += not mask[action]
    assert checked > 240


def test_faults_cost_what_the_judge_charges(mcr_data):
    games = json_lines(mcr_data / "judge_faults.jsonl.gz")
    verdicts, _ = replay(mcr_data / "judge_faults.jsonl.gz")
    assert [(v.ok, v.scores) for v in verdicts] == [
        (g["end"] == "HUANG", g["scores"]) for g in games
    ]
