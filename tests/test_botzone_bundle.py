import io
import json
import shlex
import subprocess
import sys

import numpy as np
import pytest
from helpers import MCR, OLD_PYTHON, lane, protocol_of, replay, same

from mjjax.arena.tournament import duel
from mjjax.core.errors import InputError
from mjjax.deploy.botzone_bot import BotzoneSeat, serve
from mjjax.deploy.export import export
from mjjax.mcr.protocol import KEEP_RUNNING
from mjjax.mcr.rules import legal_mask
from mjjax.nets.resnet import ResNetConfig
from mjjax.store.network import Network

PYTHON = OLD_PYTHON or sys.executable
MEMBERS = [
    Network.new(MCR, ResNetConfig("kdens3", width=4, depth=1, hidden=8), seed) for seed in (0, 1)
]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("botzone") / "my bot"
    export(MEMBERS, folder, "botzone")
    return folder


def tracked_views(log):
    """Each seat's views at its decisions, from its requests alone."""
    for number, (requests, responses) in enumerate(zip(*protocol_of(log))):
        seat = BotzoneSeat()
        for request, response in zip(requests, responses):
            before, words = seat.tracker, request.split()
            seat.hear(request)
            seat.said(response)
            if words[1:3] == [str(number), "PENG"]:
                yield before.move(number, 4, before.table.tile).view()
            elif words[1:3] == [str(number), "CHI"]:
                yield before.move(number, 3, MCR.tile_names.index(words[3])).view()
            if seat.tracker:
                yield seat.tracker.view()


def check_tracking(logs, folder):
    (folder / "logs.json").write_text("\n".join(map(json.dumps, logs)))
    _, rows = replay(folder / "logs.json")
    views = [v for log in logs for v in tracked_views(log) if legal_mask(v).sum() > 1]
    assert len(views) == len(rows.action)
    assert all(same(view, lane(rows.view, row)) for row, view in enumerate(views))


def test_requests_alone_give_the_engines_views(plain_games, tmp_path):
    rare = [
        game for game in plain_games if {"AnGang", "BuGang", "Ignore"} <= set(game.text.split())
    ]
    check_tracking([game.log for game in rare[:8]], tmp_path)


def test_real_logs_are_tracked_through_claims_that_lost(mcr_data, tmp_path):
    logs = [json.loads(file.read_text()) for file in sorted((mcr_data / "botzone_logs").iterdir())]
    check_tracking([log["logs"] if isinstance(log, dict) else log for log in logs], tmp_path)


def answers(text):
    sink = io.StringIO()
    serve(lambda view: int(np.flatnonzero(legal_mask(view))[-1]), io.StringIO(text), sink, True)
    assert set(sink.getvalue().splitlines()[1::2]) == {KEEP_RUNNING}
    return sink.getvalue().splitlines()[::2]


def test_a_claim_that_lost_changes_nothing_in_any_mode():
    requests = ["0 1 0", "1 0 0 0 0 W1 W1 W3 W5 W7 T1 T5 T6 B2 B5 B8 F1 J3", "3 0 DRAW"]
    requests += ["3 0 PLAY T4", "3 2 PENG W9", "3 3 DRAW", "3 3 PLAY F2", "3 0 DRAW", "3 0 PLAY T7"]
    expected = ["PASS"] * 3 + ["CHI T5 J3"] + ["PASS"] * 4 + ["CHI T6 J3"]
    in_json = [json.dumps({"response": answer}) for answer in expected]
    assert answers("\r\n".join(["1", requests[0], "", "kept", *requests[1:]])) == expected
    opening = json.dumps({"requests": requests[:1], "responses": [], "data": ""})
    assert answers("\n".join([opening, *map(json.dumps, requests[1:])])) == in_json
    history = [line for turn in zip(requests, expected) for line in turn][:-1]
    assert answers("\n".join(["9", *history, "", ""])) == expected[-1:]
    assert answers(json.dumps({"requests": requests, "responses": expected[:-1]})) == in_json[-1:]


def test_the_bundle_plays_as_its_weights_do_in_jax(bundle):
    assert sorted(path.name for path in bundle.iterdir() if path.suffix != ".md") == [
        "bot.zip",
        "data",
        "export.json",
    ]
    program = "botzone:" + shlex.join([PYTHON, str(bundle / "bot.zip")])
    found, expected = (duel(MCR, {"a": spec, "b": "random"}, 8) for spec in (program, bundle))
    assert found == expected
    assert found["a"].behaviour["turns"] > 5


def test_a_restarted_bundle_answers_once_and_leaves(tmp_path):
    export(MEMBERS[0], tmp_path, "botzone", keep_running=False)
    with subprocess.Popen([PYTHON, "bot.zip"], cwd=tmp_path, stdin=-1, stdout=-1, text=True) as bot:
        print(1, "0 2 1", sep="\n", file=bot.stdin, flush=True)
        assert (bot.wait(30), bot.stdout.read()) == (0, "PASS\n")


def test_only_mcr_goes_to_botzone(tmp_path):
    with pytest.raises(InputError, match="Botzone plays mcr"):
        export(Network.preset("hangzhou-resnet"), tmp_path, "botzone")
