import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import MCR
from plain_hangzhou import PlainMatch

from mjjax.learn.dataset import Dataset
from mjjax.nets.resnet import ResNetConfig
from mjjax.store.network import Network


@pytest.fixture
def mjjax(tmp_path):
    def run(*arguments, status=0):
        command = [sys.executable, "-m", "mjjax", *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture
def records(plain_games, tmp_path):
    """Thirty sound games, then one that is cut off."""
    text = "".join(game.text for game in plain_games[:30])
    (tmp_path / "games.txt").write_text(text + "Match [red]\x1b[2Jlast\nWind 0\n")
    return "games.txt"


def test_help_does_not_load_jax():
    code = "import sys, mjjax.cli; mjjax.cli.main(['--help']); sys.exit('jax' in sys.modules)"
    assert "quickstart" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_replay(mjjax, records, plain_games):
    lines = [
        json.loads(line)
        for line in mjjax("replay", records, "--json", status=1).stdout.splitlines()
    ]
    assert [(line["ok"], line["scores"], line["fan"], line["error"]) for line in lines[:-1]] == [
        (True, game.scores, game.fan, None) for game in plain_games[:30]
    ]
    assert not lines[-1]["ok"]
    output = mjjax("replay", records, status=1).stdout
    assert "30 of 31 games" in output
    assert "[red]\\x1b[2Jlast" in output


def test_score(mjjax, tmp_path):
    done = mjjax(
        "score", "mcr", "[chow W2] T234 B34 W678 F33 + B5", "--self-drawn", "--fourth-tile"
    )
    assert json.loads(done.stdout)["fan"] == 11
    hands = [
        {"melds": ["chow W2"], "hand": "T2 T3 T4 B3 B4 W6 W7 W8 F3 F3", "win": w}
        for w in ("B5", "J1")
    ]
    (tmp_path / "hands.jsonl").write_text("\n\n".join(map(json.dumps, hands)))
    lines = mjjax("score", "mcr", "--jsonl", "hands.jsonl").stdout.splitlines()
    assert [json.loads(line)["fan"] for line in lines] == [6, 0]


def test_hangzhou_through_the_commands(mjjax, tmp_path):
    assert (
        json.loads(
            mjjax(
                "score", "hangzhou", "2246s555z + 2m", "--melds", "2", "--chain", "1", "--piao", "1"
            ).stdout
        )["fan"]
        == 8
    )
    logs = [json.dumps(PlainMatch(seed).log) for seed in range(8)]
    (tmp_path / "logs.json").write_text("\n".join(logs))
    assert "24 of 24" in mjjax("replay", "logs.json", "--rules", "report").stdout
    mjjax("data", "logs.json", "--rules", "report", "--out", "set")
    assert Dataset.load(tmp_path / "set").game.name == "hangzhou"
    assert (
        "some are of hangzhou"
        in mjjax("data", "logs.json", "--game", "mcr", "--out", "x", status=2).stderr
    )


def test_data(mjjax, records, plain_games, tmp_path):
    assert (
        "left out games.txt:"
        in mjjax("data", records, "--out", "c.npz", "--layout", "kdens3").stderr
    )
    assert len(np.load(tmp_path / "c.npz")["act"]) == sum(
        len(game.rows) for game in plain_games[:30]
    )
    mjjax("data", "--play", "random", "--games", "10", "--out", "played.npz")
    assert Dataset.load(tmp_path / "played.npz").games == 10


def test_quickstart_and_what_it_leaves(mjjax, tmp_path):
    command = "quickstart", "--games", "200", "--steps", "100", "--seats", "256", "--out", "q"
    output = mjjax(*command).stdout
    assert "played itself on numpy alone" in output
    student = json.loads((tmp_path / "q/eval/summary.json").read_text())["players"]["student"]
    assert student["seat_games"] == 256
    assert student["ci95"][0] < student["score"] < student["ci95"][1]
    assert student["win_rate"] > 0.03
    assert mjjax(*command).stdout == output
    assert "its seed is 0, not 5" in mjjax(*command, "--seed", "5", status=2).stderr

    mjjax("export", "q/train/best", "--to", "numpy", "--out", "bot")
    facts = json.loads(mjjax("describe", "bot", "--json").stdout)
    assert (facts["features"], facts["training"]["step"]) == ("tactical", 100)


def test_eval(mjjax, tmp_path):
    mjjax(
        "eval",
        "--player",
        "[a]=random",
        "--player",
        "b=random",
        "--seats",
        "8",
        "--duel",
        "--out",
        "e",
    )
    players = json.loads((tmp_path / "e/summary.json").read_text())["players"]
    assert {name: player["seat_games"] for name, player in players.items()} == {"[a]": 8, "b": 24}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("reply x", "no command 'reply'"),
        ("replay --jsno x", "--jsno"),
        ("data games.txt --ot x", "Unrecognized options: --ot"),
        ("data games.txt", "--out PATH (see"),
        ("replay games.txt --rules reprot", "there are report, platform, must-baotou"),
        ("view games.txt --first 9999 --out x.html", "fewer games"),
        ("describe .", "it has no weights.npz"),
        ("replay absent.txt", "no such file"),
        ("score mcr W123", "do not make a hand"),
        ("score mcr W11111 T123456789", "5 of W1"),
        ("score mcr --jsonl games.txt", "games.txt:1: "),
        ("data games.txt --out games.txt", "not a training set"),
        ("data --play random --seed -1 --out x", "seed"),
        ("train bc --out x --steps 0", "steps must be above zero"),
        ("train bc --out x --data games.txt", "cannot load a training set"),
        ("train bc --out x --batch 100000000", "batch must be at most 65,536"),
        ("train ppo --out x --tables 1000000 --lengths 1 --iterations 1", "lower --tables"),
        ("quickstart --game go", "no game 'go'"),
        ("quickstart --records games.txt --out games.txt", "in use by something else"),
        ("describe games.txt", "cannot load weights"),
        ("export random --out x", "not a network"),
    ],
)
def test_a_mistake_gets_one_line(mjjax, records, command, cause):
    done = mjjax(*command.split(), status=2)
    (line,) = done.stderr.splitlines()
    assert cause in line
    assert not done.stdout


def test_the_kdens3_recipe_runs_on_records(records, tmp_path):
    Network.new(MCR, ResNetConfig(width=4, depth=1, hidden=8)).save(tmp_path / "tiny.npz")
    script = Path(__file__).parents[1] / "train" / "kdens3.py"
    options = "--scale small --steps 2 --teachers 1 --students 1 --seats 1"
    options += " --out run --shape tiny.npz --records"
    command = [sys.executable, script, *options.split(), records]
    output = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert "Upload run/botzone/bot.zip" in output
    assert Network.load(tmp_path / "run/student-0").training["method"] == "distill"
