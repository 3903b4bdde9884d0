"""PettingZoo, and the examples."""

import re
import runpy
from pathlib import Path

import pytest
from pettingzoo.test import api_test

from mjjax.pettingzoo import env


@pytest.mark.filterwarnings("ignore::UserWarning")  # its advice on spaces that have a mask
@pytest.mark.parametrize(("game", "games"), [("mcr", 1), ("hangzhou", 2)])
def test_pettingzoo(game, games):
    table = env(game, "ansi", games=games)
    api_test(table, num_cycles=60)
    table.reset(seed=1)
    first, totals = table.render(), {}
    assert not table.observe("player_1")["action_mask"].any()
    table.step(1)  # a win that the hand does not have
    for agent in table.agent_iter():
        totals[agent] = table.last()[1]
        table.step(None)
    assert totals == {"player_0": -30, "player_1": 10, "player_2": 10, "player_3": 10}
    table.reset()
    assert table.render() != first
    table.reset(seed=1)
    assert table.render() == first


def run_example(name, capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"), run_name="__main__")
    return capsys.readouterr().out


def test_the_policy_example(capsys):
    assert float(re.search(r"tidy: (\S+)", run_example("policy", capsys))[1]) > 0


def test_the_training_example(capsys):
    first, last = map(float, re.findall(r"\d\.\d+", run_example("training_loop", capsys)))
    assert last < 0.8 * first


def test_the_branching_example(capsys):
    scores = re.findall(r"discard \w\w: (\S+)", run_example("branching", capsys))
    assert len(scores) > 8
    assert len(set(scores)) > 1
