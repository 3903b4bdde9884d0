import json
import shlex
import sys
from contextlib import closing
from pathlib import Path

import jax
import numpy as np
import pytest
from helpers import MCR, json_lines, protocol_of, replay

from mjjax.arena.judge import Judge
from mjjax.arena.program import Bot, Program
from mjjax.arena.solo import SoloTable
from mjjax.arena.tables import TableSpec, Tally, tables_of
from mjjax.arena.terms import Terms
from mjjax.arena.tournament import duel, tournament
from mjjax.core.errors import InputError
from mjjax.core.view import DRAWN
from mjjax.mcr.notation import parse_tiles

BOT = shlex.join([sys.executable, "-S", "-E", str(Path(__file__).with_name("small_bot.py"))])
TABLES = tables_of(MCR)


class Scripted:
    def __init__(self, answers):
        self.answers, self.requests = answers, []

    def ask(self, request):
        self.requests.append(request)
        return self.answers[len(self.requests) - 1]


@pytest.fixture(scope="module")
def judged():
    lane = jax.jit(TABLES.start)(0, TableSpec(0, 0, 1, np.zeros(4, np.int32), {}))

    def play(wall, wind, answers):
        state = TABLES.env.init(jax.random.key(0), np.int8(wall), prevalent_wind=wind)
        table, bots = SoloTable(TABLES, lane._replace(state=state), []), [*map(Scripted, answers)]
        forfeit = Judge(table, dict(enumerate(bots))).play()
        assert [len(bot.requests) for bot in bots] == [*map(len, answers)]
        return Tally(*table.lane.tally).score.tolist(), forfeit, [bot.requests for bot in bots]

    return play


def test_the_judge_asks_and_scores_as_the_plain_referee_does(judged, plain_games):
    for game in plain_games[:60]:
        asked, answers = protocol_of(game.log)
        assert judged(game.wall, game.wind, answers) == (game.scores, None, asked)


@pytest.mark.parametrize(("file", "every"), [("judge_faults", 1), ("judge_games", 16)])
def test_the_judge_rules_as_the_official_one_does(judged, mcr_data, file, every):
    for game in json_lines(mcr_data / f"{file}.jsonl.gz")[::every]:
        scores, forfeit, _ = judged(parse_tiles(game["wall"]), game["quan"], game["responses"])
        fault = (game["end"], game["player"]) if game["end"] in ("WA", "WH") else None
        assert (scores, forfeit and (forfeit.verdict, forfeit.seat)) == (game["scores"], fault)


def test_a_false_win_beats_a_later_true_one_and_loses_to_an_earlier(judged, plain_games):
    seen = set()
    for game in (game for game in plain_games if game.scores.count(-8) == 2):
        _, answers = protocol_of(game.log)
        winner, source = np.argmax(game.scores), np.argmin(game.scores)
        liar = game.scores.index(-8)
        if answers[liar][-1] == "PASS" and len(seen) < 2:
            answers[liar][-1] = "HU"
            scores, forfeit, _ = judged(game.wall, game.wind, answers)
            earlier = (liar - source) % 4 < (winner - source) % 4
            assert (scores[liar], bool(forfeit)) == (-30 if earlier else -8, earlier)
            seen.add(earlier)
    assert seen == {True, False}


def discards_its_draw(view):
    if view.draws[view.seat] == 5:
        return -1  # as the program's crash, which keeps the games short
    return 2 + view.tile if view.phase == DRAWN else 0


@pytest.mark.parametrize(
    "manner", ["json kept", "simple kept", "json restarted", "simple restarted"]
)
def test_a_program_in_each_mode_plays_like_the_same_policy_in_python(manner):
    found = duel(MCR, {"a": f"botzone:{BOT} {manner} tires", "b": "random"}, 8)
    assert found == duel(MCR, {"a": discards_its_draw, "b": "random"}, 8)
    assert found["a"].behaviour["turns"] == 4


@pytest.mark.parametrize("mode", ["json", "simple"])
def test_a_kept_program_that_leaves_is_restarted_with_its_history(mode):
    with closing(Bot(Program.probed(f"{BOT} {mode} leaves", 6))) as bot:
        assert [bot.ask(f"2 W{rank}") for rank in range(1, 9)] == [
            f"PLAY W{rank}" for rank in range(1, 9)
        ]


@pytest.mark.parametrize(
    ("manner", "verdict", "cause"),
    [
        ("json kept crashes", "RE", "AssertionError: on purpose"),
        ("simple restarted crashes", "RE", "status 1"),
        ("simple kept hangs", "TLE", "more than 0.5 s"),
        ("json kept floods", "OLE", "wrote more"),
        ("json kept false-win", "WH", "answered 'HU'"),
        ("simple kept lower-case", "WA", "answered 'play w1'"),
    ],
)
def test_a_failing_program_forfeits(manner, verdict, cause, tmp_path):
    players, warnings = {"bad": f"botzone:{BOT} {manner}", "fair": "random"}, []
    terms = Terms(8, duel=True, records=True, time_limit=0.5 if verdict == "TLE" else 6)
    bad = tournament(MCR, players, terms, tmp_path, warn=warnings.append).players["bad"]
    assert (bad.score, bad.faults) == (-30, 8)
    assert all(f"({verdict})" in warning and cause in warning for warning in warnings[:2])
    assert len(warnings) == 3
    for found, line in zip(
        replay(tmp_path / "records")[0], (tmp_path / "records/games.jsonl").open()
    ):
        assert f"forfeited the game ({verdict}" in found.error
        assert found.scores == json.loads(line)["scores"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("./absent --fast", "no such program"),
        (f"{sys.executable} -u absent.py", "no file absent.py"),
    ],
)
def test_a_program_that_is_not_there_is_refused(command, cause):
    with pytest.raises(InputError, match=cause):
        duel(MCR, {"a": f"botzone:{command}", "b": "random"}, 8)


def test_a_shells_command_is_not_taken_for_a_missing_script():
    assert Program.probed("sh -c 'false && python main.py'", 6).command[-1].endswith("main.py")
