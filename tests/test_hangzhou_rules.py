"""The engine against an independent referee and the platform's games, and on set positions."""

import json

import jax
import numpy as np
import pytest
from hangzhou_positions import position
from helpers import lane, masks, replay, same
from plain_hangzhou import PlainMatch

import mjjax
from mjjax.arena.reading import read_games
from mjjax.core import turns
from mjjax.core.record import ACTION, ANSWERS
from mjjax.core.tiles import unpack
from mjjax.core.view import on_offer, unseen
from mjjax.hangzhou import actions, rules
from mjjax.hangzhou.notation import TILES
from mjjax.hangzhou.observe import observe
from mjjax.hangzhou.switches import PRESETS
from mjjax.learn.sources import from_records

OWN_VERBS = ("discard", "closed_kong", "add_kong")
PLATFORM = {"kong_lifts_must_baotou": False, "add_kong_in_cycle": False}
SWITCHES = [
    {},
    PLATFORM,
    {"must_baotou": True, "baotou_per_shape": True},
    PLATFORM | {"must_baotou": True},
]


@pytest.fixture(scope="module")
def matches():
    return [PlainMatch(seed, base=1 + seed % 3, **SWITCHES[seed % 4]) for seed in range(240)]


def test_every_mask_and_payment_agrees_with_the_plain_referee(matches):
    env, games = mjjax.make("hangzhou"), [game for match in matches for game in match.games]
    switches = jax.tree.map(
        lambda *s: np.array(s), *(PRESETS["report"].changed(g.rules) for g in games)
    )
    given = {
        "switches": switches,
        "dealer": np.array([g.dealer for g in games]),
        "base": np.array([g.match.base for g in games]),
    }
    start = jax.vmap(lambda wall, given: env.init(jax.random.key(0), wall, **given))
    state, step = start(np.array([game.wall for game in games]), given), jax.vmap(env.step)
    for number in range(max(len(game.decisions) for game in games)):
        going = np.array([number < len(game.decisions) for game in games])
        expected = [game.decisions[number] for game in games if number < len(game.decisions)]
        now, chosen = lane(state, going), np.zeros(len(games), np.int32)
        assert (state.terminated == ~going).all()
        assert now.current_player.tolist() == [decision.seat for decision in expected]
        assert [np.flatnonzero(m).tolist() for m in now.legal_action_mask] == [
            d.legal for d in expected
        ]
        chosen[going] = [decision.action for decision in expected]
        state = step(state, chosen)
        assert np.asarray(state.rewards)[going].tolist() == [d.rewards for d in expected]
    assert state.terminated.all()


def test_those_games_have_every_kind_of_action_and_the_rare_rules(matches):
    assert set().union(*(match.tags for match in matches)) >= {
        *("discard", "chi", "peng", "ming", "an", "bu", "declined", "drawn", "takeover"),
        *("an after a claim", "bu after a claim", "an restricted", "bu restricted"),
        *("peng by a cycle's owner", "chi by a cycle's owner", "claim after the last draw"),
        *("piao 1", "piao 2", "piao after a claim", "chain 2", "refused", "lifted"),
    }


def write_logs(path, logs):
    path.write_text(
        "\n".join(json.dumps(log, ensure_ascii=False) for log in logs), encoding="utf-8"
    )
    return path


def test_match_logs_give_the_decisions_and_the_match_so_far(matches, tmp_path):
    verdicts, found = replay(write_logs(tmp_path / "logs.json", [m.log for m in matches[1::4]]))
    games = [game for match in matches[1::4] for game in match.games]
    assert [(v.error, v.scores, v.fan) for v in verdicts] == [
        (None, g.scores, g.fan) for g in games
    ]
    expected = [
        d for g in games for d in sorted(g.decisions, key=lambda d: d.seat) if len(d.legal) > 1
    ]
    assert found.action.tolist() == [decision.action for decision in expected]
    assert [np.flatnonzero(m).tolist() for m in masks(found, 142)] == [d.legal for d in expected]
    context = lane(found.view.context, np.argmax(found.game == 2))
    assert (context.game, context.games, context.dealer) == (2, 3, games[2].dealer)
    assert context.scores.tolist() == np.add(games[0].scores, games[1].scores).tolist()


def test_logs_replay_under_the_platforms_rules_unless_told(tmp_path):
    log = write_logs(
        tmp_path / "log.json",
        [next(m.log for m in map(PlainMatch, range(999)) if "bu restricted" in m.tags)],
    )
    assert any("may not added kong" in (verdict.error or "") for verdict in replay(log)[0])
    for words in (["report"], ["add-kong-in-cycle"]):
        assert all(verdict.ok for verdict in replay(log, rules=words)[0])


def test_names_and_ids_are_dropped(matches, tmp_path):
    log = write_logs(tmp_path / "log.json", [matches[1].log])
    from_records([log], pytest.fail).save(tmp_path / "set.npz")
    kept = repr(replay(log)[0]).encode() + b"".join(
        a.tobytes() for a in np.load(tmp_path / "set.npz").values()
    )
    assert not any(
        word.encode(code) in kept
        for word in ("secret", "somebody")
        for code in ("ascii", "utf-32-le")
    )


@pytest.mark.parametrize("after", [False, True])
def test_timed_out_moves_are_played_but_are_not_labels(matches, tmp_path, after):
    def timing_out(event):
        timeout = {"type": "timeout", "seat": 2, "tile": "", "data": {"kind": "discard"}}
        if (event["seat"], event["type"]) == (2, "tile_discarded"):
            return [event, timeout] if after else [timeout, event]
        if (event["seat"], event["type"]) == (1, "pass"):
            return [event | {"type": "timeout", "data": {"kind": "response", "window": "chi"}}]
        return [event]

    clean = [match.log for match in matches[1:40:4]]
    late = [
        {
            "blocks": [
                b | {"events": [e for x in b["events"] for e in timing_out(x)]}
                for b in log["blocks"]
            ]
        }
        for log in clean
    ]
    (_, every), (verdicts, kept) = (
        replay(write_logs(tmp_path / "log.json", logs)) for logs in (clean, late)
    )
    assert all(verdict.ok for verdict in verdicts)
    seat, legal = every.view.seat, masks(every, 142)
    discards = (every.action >= 6) & (every.action < 40)
    declines = legal[:, 1] & (every.action == 0) & ~np.roll(every.action >= 74, -1)
    lost = (seat == 2) & (discards | declines)
    lost |= (seat == 1) & (every.action == 0) & legal[:, 3:6].any(1)
    assert lost.sum() > 100
    # Straight after seat 1's wild, a timeout could be either seat's, so neither move is a label.
    assert same(lane(kept, kept.view.seat != 1), lane(every, ~lost & (seat != 1)))
    claims = kept.view.turn != kept.view.seat
    assert same(lane(kept, claims), lane(every, ~lost & (every.view.turn != seat)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            lambda blocks: blocks[3]["events"][-1]["data"].update(fan=1024),
            "the record has 1024 fan",
        ),
        (lambda blocks: blocks[2].update(dealer=(blocks[2]["dealer"] + 1) % 4), "should"),
        (lambda blocks: blocks[3]["events"].pop(), "stops before the round ends"),
        (lambda blocks: blocks[2].update(start_hands=[None] * 4), "malformed"),
        (lambda blocks: blocks.__delitem__(slice(2, 4)), "missing"),
    ],
)
def test_a_broken_round_is_named_and_the_others_are_kept(matches, tmp_path, change, cause):
    log = json.loads(json.dumps(next(m.log for m in matches[1::4] if all(g.fan for g in m.games))))
    change(log["blocks"])
    verdicts, _ = replay(write_logs(tmp_path / "log.json", [log]))
    assert [verdict.ok for verdict in verdicts] == [True, False, True]
    assert "round 2" in verdicts[1].error
    assert cause in verdicts[1].error


def test_the_platforms_games(hangzhou_data):
    real = sorted((hangzhou_data / "real_games").iterdir())[1:]  # the first is a server defect
    verdicts, _ = replay(*real, hangzhou_data / "generated_matches")
    assert [verdict.error for verdict in verdicts] == [None] * (12 + 320)


def test_the_platforms_cycle_flags_and_refused_wins(hangzhou_data):
    checked = 0
    for file in sorted((hangzhou_data / "real_games").iterdir())[1:]:
        game, (record,) = json.loads(file.read_text()), read_games([file])
        table, mask = turns.prompt(
            rules.RULES, turns.deal(rules.RULES, record.wall, record.context)
        )
        own_moves = [n for n, e in enumerate(game["events"]) if e.split()[1] in OWN_VERBS]
        flagged = []
        for number, turn in zip(own_moves, record.turns):
            if number - 1 in game.get("win_refused", []):
                unrestricted = table.context._replace(switches=PRESETS["report"])
                view = turns.view_of(rules.RULES, table._replace(context=unrestricted), table.turn)
                assert (mask[actions.WIN], rules.fan_on_offer(view) > 0) == (False, True)
                checked += 1
            for action in [actions.PASS] * int(mask[actions.WIN]) + [turn[ACTION]]:
                table, mask = turns.prompt(rules.RULES, turns.play(rules.RULES, table, action)[0])
            flagged += [number] * int(
                table.context.cycle_owner >= 0 and "discard" in game["events"][number]
            )
            while on_offer(table.phase):
                answer = turn[ANSWERS + turns.actor(table)]
                table, mask = turns.prompt(rules.RULES, turns.play(rules.RULES, table, answer)[0])
        assert game["in_cycle"] in (None, flagged), file.name
    assert checked == 1


def test_a_timeout_after_a_wild_belongs_to_that_discard(matches, tmp_path):
    logs = json.loads(json.dumps([match.log for match in matches[1:80:4]]))
    for log in logs:
        for first, second in zip(log["blocks"][::2], log["blocks"][1::2]):
            events, first["events"], second["events"] = first["events"] + second["events"], [], []
            for before, event in zip([{}, *events], events):
                first["events"].append(event)
                if (before.get("type"), before.get("tile"), event["type"]) == (
                    "tile_discarded",
                    "白",
                    "tile_drawn",
                ):
                    first["events"].append(event | {"type": "timeout", "data": {"kind": "discard"}})
    (_, every), (_, kept) = (
        replay(write_logs(tmp_path / "log.json", given))
        for given in ([m.log for m in matches[1:80:4]], logs)
    )
    wild = actions.FIRST_DISCARD + TILES["5z"]
    assert (kept.action == wild).sum() <= 1 < 10 < (every.action == wild).sum()


def test_a_matchs_totals_and_length_are_checked_and_kept(matches, tmp_path):
    log = json.loads(json.dumps(matches[1].log)) | {"rounds": [{}] * 8}
    assert (replay(write_logs(tmp_path / "log.json", [log]))[1].view.context.games == 8).all()
    log["blocks"][-1]["events"].append(
        {"type": "game_ended", "data": {"final_scores": [999, 0, 0, 0]}}
    )
    assert "the final scores are" in replay(write_logs(tmp_path / "log.json", [log]))[0][-1].error


def test_an_illegal_action_costs_in_units_of_the_base():
    env = mjjax.make("hangzhou", base=100)
    assert env.step(env.init(jax.random.key(0)), actions.PENG).rewards.tolist() == [
        -3000,
        1000,
        1000,
        1000,
    ]


def test_tables_of_different_lengths_pass_the_deal_to_the_winner_and_replay_their_walls():
    env, policy = mjjax.make("hangzhou"), mjjax.load_player("rule:fast-hu", "hangzhou")
    lengths, keys = np.array([1, 2, 7, 18]), jax.random.split(jax.random.key(0), 4)
    first = jax.vmap(lambda key, games: env.init(key, games=games))(keys, lengths)

    def run(policy):
        def advance(state, _):
            state = env.step(state, policy(env.view(state), state.legal_action_mask, keys[0]))
            return state, state

        return jax.device_get(
            jax.jit(jax.vmap(lambda s: jax.lax.scan(advance, s, length=1800)[1]))(first)
        )

    played, other = run(policy), run(mjjax.load_player("random", "hangzhou"))
    for table, games in enumerate(lengths):
        states, context = lane(played, table), lane(played.table.context, table)
        starts = np.flatnonzero(np.diff(states.game)) + 1
        assert (len(starts), states.terminated[-1]) == (games - 1, True)
        winners = states.outcome.winner[starts]
        assert (
            context.dealer[starts] == np.where(winners < 0, context.dealer[starts - 1], winners)
        ).all()
        assert (states.current_player[starts] == context.dealer[starts]).all()
        assert (context.scores[starts] == states.rewards.cumsum(0)[starts]).all()
        assert (context.game == states.game).all()
        assert same(*(np.unique(s.table.wall[table], axis=0) for s in (played, other)))


def legal(mask):
    return {actions.describe(action) for action in np.flatnonzero(mask)}


def test_a_hand_can_be_dealt_baotou_and_a_piao_survives_the_others_discards():
    hands = {0: "123456789m11p55z"}
    table, _ = position(hands, "1p")
    assert table.fan[0] == 2
    table, _ = position(
        hands, "1p 1z 2z 3z 4z", *(f"discard {t}" for t in ("5z", "1z", "2z", "3z"))
    )
    assert table.fan[0] == 4


def test_a_claim_keeps_the_chain_and_allows_a_piao_but_no_win():
    steps = "discard 5z", "discard 1p", "peng"
    table, mask = position({0: "123456789m11p55z"}, "5z 1p", *steps)
    assert (table.context.chain[0], "win" in legal(mask)) == (1, False)
    assert rules.is_baotou(turns.view_of(rules.RULES, table, 0))
    table, _ = position({0: "123456789m11p55z"}, "5z 1p", *steps, "discard 5z")
    assert (table.context.chain[0], table.context.piao[0]) == (2, 2)


def test_the_cycle_restricts_the_others_until_its_owner_discards():
    hands, draws = {0: "5z", 1: "19m19p19s1234z"}, "9s 5m 6m 7m 8m 5p"
    steps = [f"discard {tile}" for tile in ("5z", "5m", "6m", "7m", "9s")]
    assert legal(position(hands, draws, steps[0])[1]) == {"discard 5m"}
    table, _ = position(hands, draws, *steps[:4])
    assert table.context.cycle_owner == 0
    assert position(hands, draws, *steps)[0].context.cycle_owner == turns.NOBODY


def test_a_kong_may_follow_a_peng_at_once():
    _, mask = position({0: "1z", 2: "111z2222z"}, "", "discard 1z", "peng")
    assert legal(mask) >= {"added kong 1z", "concealed kong 2z"}


@pytest.mark.parametrize(("lifts", "fan"), [(True, 2), (False, 0)])
def test_must_baotou_on_a_replacement(lifts, fan):
    switches = {"must_baotou": True, "kong_lifts_must_baotou": lifts}
    table, _ = position({0: "111m456m13p79p55s5z"}, "1m 8p", "concealed kong 1m", **switches)
    assert table.fan[0] == fan


def test_baotou_is_found_again_after_a_kong():
    table, _ = position({0: "111m234m456p789s5z"}, "1m 9p", "concealed kong 1m")
    assert table.fan[0] == 4
    table, _ = position({0: "111m123m456p789s5z"}, "1z 1s")
    assert table.fan[0] == 2
    table, _ = position({0: "111m123m456p789s5z"}, "1z 4m", "concealed kong 1m")
    assert table.fan[0] == 2  # the chain's doubling alone


def test_concealed_kongs_are_public_and_a_claimed_tile_counts_once():
    table, _ = position(
        {0: "1111m1z", 2: "11z"}, "2z 3z", "concealed kong 1m", "discard 1z", "peng"
    )
    left = unpack(unseen(turns.view_of(rules.RULES, table, 1)))
    held = unpack(table.hands[1])
    assert (left[0], left[TILES["1z"]] + held[TILES["1z"]]) == (0, 1)


def test_a_pass_or_a_declined_win_leaves_no_trace():
    """Seat 3 sees the same whether or not the others had, and turned down, a peng and a win."""
    watcher, draws, steps = "147m258p369s2367z", "4z 9m 9p", ("discard 4z", "discard 9m")
    tempted, _ = position(
        {1: "12345678m111p22s", 2: "44z123456s123p13z", 3: watcher}, draws, *steps
    )
    untempted, _ = position(
        {1: "258m147p258s1367z", 2: "1122334455s123p", 3: watcher}, draws, *steps
    )
    views = [turns.view_of(rules.RULES, table, 3) for table in (tempted, untempted)]
    assert same(*views)
    assert same(*map(observe, views))
