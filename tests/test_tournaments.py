import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest
from helpers import HANGZHOU, MCR, replay

from mjjax.arena import tournament as module
from mjjax.arena.terms import Terms
from mjjax.arena.tournament import duel, tournament
from mjjax.core.errors import InputError
from mjjax.core.plan import holding_folder
from mjjax.hangzhou.rules import is_baotou
from mjjax.nets.resnet import ResNetConfig
from mjjax.store.network import Network

POOL = {"<i>fast</i>": "rule:fast-hu", "b": "random", "c": "random", "again": "rule:pmh"}
TERMS = Terms(600, seed=4, records=True)


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tournament")
    return folder, tournament(HANGZHOU, POOL, TERMS, folder)


@pytest.fixture
def copy(played, tmp_path):
    return Path(shutil.copytree(played[0], tmp_path / "copy"))


def lines_of(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_every_figure_follows_from_the_saved_games(played):
    folder, summary = played
    verdicts, rows = replay(folder / "records")
    assert [verdict.ok for verdict in verdicts] == [True] * summary.games
    totals = json.loads((folder / "scores_and_fan.json").read_text())["players"]
    for name, standing in summary.players.items():
        games = [
            (len(log["blocks"]), log["seats"].index({"name": name}), block["events"])
            for log in lines_of(folder / "records/games.jsonl")
            for block in log["blocks"]
        ]
        scores = np.array([(n, events[-1]["data"]["scores"][seat]) for n, seat, events in games])
        fans = [
            events[-1]["data"]["fan"] for _, seat, events in games if events[-1]["seat"] == seat
        ]
        own = [event for _, seat, events in games for event in events if event["seat"] == seat]
        melds = [e for e in own if e["type"] in ("chi", "peng", "gang") and "bu" not in str(e)]
        weights = {n: 0.75 / 7 if 10 <= n <= 16 else 0.25 / 11 for n in range(1, 19)}
        weighted = sum(w * scores[scores[:, 0] == n, 1].mean() for n, w in weights.items())
        assert (standing.score, standing.pooled_score) == pytest.approx(
            (weighted, scores[:, 1].mean())
        )
        assert standing.ci95[0] < standing.score < standing.ci95[1]
        assert (standing.seat_games, standing.win_rate) == (len(games), len(fans) / len(games))
        assert totals[name]["games_by_seat"] == [len(games) // 4] * 4
        assert (totals[name]["fan"], totals[name]["fan_8"]) == (sum(fans), fans.count(8))
        assert totals[name]["melds"] == len(melds)
        assert totals[name]["discards"] == sum(e["type"] == "tile_discarded" for e in own)
    baotou = jax.vmap(is_baotou)(rows.view)[rows.action == 1].sum()
    assert sum(total["baotou_wins"] for total in totals.values()) == baotou > 0
    assert {summary.lead.first, summary.lead.second} == {"<i>fast</i>", "again"}


def test_the_page_stands_alone_and_keeps_names_as_text(played):
    page = (played[0] / "report.html").read_text()
    assert "&lt;i&gt;fast&lt;/i&gt;" in page
    assert not any(part in page for part in ("<i>", "<script", "src=", "href=", "url("))
    assert all(part in page for part in ("Score by table length", "baotou", "50% interval"))


def test_a_cut_off_run_ends_the_same_even_with_other_lanes(played, copy, monkeypatch):
    whole = (copy / "groups.jsonl").read_bytes()
    (copy / "groups.jsonl").write_bytes(whole[: len(whole) // 2])
    (copy / "summary.json").unlink()
    monkeypatch.setattr(module, "lanes_for", lambda *_: 16)
    seen = []
    tournament(HANGZHOU, POOL, TERMS, copy, lambda games, total: seen.append(games))
    assert 0 < seen[0] < seen[-1] == played[1].games
    for name in ("summary.json", "scores_and_fan.json", "report.html"):
        assert (copy / name).read_text() == (played[0] / name).read_text()
    records = [(f / "records/games.jsonl").read_text().splitlines() for f in (copy, played[0])]
    assert sorted(records[0]) == sorted(records[1])


def test_a_killed_command_resumes_to_the_same_summary(tmp_path):
    players = {"a": "random", "b": "rule:fast-hu"}
    options = "eval --game hangzhou --player a=random b=rule:fast-hu --lengths 1 2 --seats 16000"
    run = subprocess.Popen(
        [sys.executable, "-m", "mjjax", *options.split(), "--out", tmp_path / "k"]
    )
    log = tmp_path / "k/groups.jsonl"
    while run.poll() is None and not (log.exists() and log.stat().st_size):
        time.sleep(0.01)
    run.kill()
    run.wait()
    assert log.stat().st_size
    assert not (tmp_path / "k/summary.json").exists()
    for name in ("k", "whole"):
        tournament(HANGZHOU, players, Terms(16_000, lengths=(1, 2)), tmp_path / name)
    assert len({(tmp_path / name / "summary.json").read_text() for name in ("k", "whole")}) == 1


@pytest.mark.parametrize(
    ("players", "terms", "difference"),
    [
        (POOL, Terms(600, seed=5, records=True), "its seed is 4, not 5"),
        (POOL, Terms(700, seed=4, records=True), "its seats is 600, not 700"),
        (POOL | {"b": "rule:race"}, TERMS, "its player b is random, not rule:race"),
    ],
)
def test_a_changed_plan_is_refused(played, players, terms, difference):
    with pytest.raises(InputError, match=difference):
        tournament(HANGZHOU, players, terms, played[0])


def test_a_later_engine_reads_a_tournament_but_does_not_continue_it(played, copy, monkeypatch):
    monkeypatch.setattr("mjjax.store.schema.ENGINE_VERSION", "9.0")
    assert tournament(HANGZHOU, POOL, TERMS, copy) == played[1]
    (copy / "summary.json").unlink()
    with pytest.raises(InputError, match="its engine is"):
        tournament(HANGZHOU, POOL, TERMS, copy)


def test_two_commands_cannot_share_a_folder(copy):
    plan = json.loads((copy / "plan.json").read_text())
    with holding_folder(copy, plan), pytest.raises(InputError, match="still running"):
        tournament(HANGZHOU, POOL, TERMS, copy)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"group": 10**6}, "not in the plan"),
        ({"score": [1, 0, 0, 0]}, "do not sum to zero"),
        ({"lineup": [0, 0, 0, 0]}, "another lineup"),
        ({"seats": [[0] * 4] * 4}, "games in a seat"),
        ({"wins": None}, "groups.jsonl:1: not a group's line"),
        (None, "there twice"),
    ],
)
def test_damaged_results_are_refused(copy, change, cause):
    first, *rest = lines_of(copy / "groups.jsonl")
    lines = [first | change, *rest] if change else [first, first, *rest]
    (copy / "groups.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    with pytest.raises(InputError, match=cause):
        tournament(HANGZHOU, POOL, TERMS, copy)


def test_a_fault_costs_one_game_and_the_table_plays_on(tmp_path):
    players = {"cheat": lambda view, mask, key: mask.argmin(), "fair": "random"}
    terms = Terms(24, duel=True, lengths=(3,), records=True, rules="must-baotou")
    cheat = tournament(HANGZHOU, players, terms, tmp_path).players["cheat"]
    assert (cheat.score, cheat.faults, cheat.seat_games) == (-30, 24, 24)
    verdicts, _ = replay(tmp_path / "records")
    assert all("forfeited" in v.error and sorted(v.scores) == [-30, 10, 10, 10] for v in verdicts)
    assert lines_of(tmp_path / "records/games.jsonl")[0]["rules"]["must_baotou"]


def test_equal_weights_are_merged_and_self_play_names_no_winner(tmp_path):
    network = Network.new(MCR, ResNetConfig("kdens3", width=4, depth=1, hidden=8))
    network.save(tmp_path / "a.npz")
    network.folded().save(tmp_path / "b.npz")
    copies = {"a": tmp_path / "a.npz", "b": tmp_path / "b.npz"}
    alone = tournament(MCR, copies, Terms(1000))
    assert (alone.format, alone.games, alone.lead) == ("self-play", 4, None)
    assert [(s.seat_games, s.ci95, s.same_as) for s in alone.players.values()] == [
        (16, None, None),
        (16, None, "a"),
    ]
    assert tournament(MCR, copies | {"c": "random"}, Terms(96)).games == 48


def test_the_duplicate_format(tmp_path):
    players = {"a": "random", "planner": "rule:planner", "b": "random", "c": "rule:planner"}
    summary = tournament(MCR, players, Terms(192, records=True), tmp_path)
    first, second, *_ = standings = list(summary.players.values())
    # Each of two equal policies meets exactly what the other does, but for the random moves.
    assert (summary.games, first.points + second.points) == (192, 7)
    assert sum(standing.points for standing in standings) == 10
    verdicts, _ = replay(tmp_path / "records")
    logs = lines_of(tmp_path / "records/games.jsonl")
    assert [(v.ok, v.scores) for v in verdicts] == [(True, log["scores"]) for log in logs]
    own = [log["scores"][log["players"].index("planner")] for log in logs]
    planner = summary.players["planner"]
    assert planner.score == pytest.approx(np.mean(own))
    assert planner.behaviour["deal_in_rate"] == np.mean(
        [s < -8 and log["scores"].count(-8) == 2 for s, log in zip(own, logs)]
    )


def test_a_policy_against_itself_in_a_duel_scores_exactly_zero():
    first, second = duel(MCR, {"first": "rule:planner", "second": "rule:planner"}, 62).values()
    assert (first.score, first.ci95, first.seat_games, second.seat_games) == (0, (0, 0), 64, 192)
    assert first.win_rate == second.win_rate > 0.2


def test_the_selection_recipe(tmp_path):
    script = Path(__file__).parents[1] / "eval" / "select_and_confirm.py"
    options = "--game hangzhou --candidates random rule:fast-hu --baseline random --seats 1"
    subprocess.run([sys.executable, script, *options.split(), "--out", tmp_path], check=True)
    confirmed = json.loads((tmp_path / "confirm/summary.json").read_text())
    assert confirmed["players"]["rule:fast-hu"]["ci95"][0] > 0
