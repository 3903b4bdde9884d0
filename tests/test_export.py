import ast
import dataclasses
import json
import shutil
import subprocess
import sys

import jax
import numpy as np
import pytest
from helpers import MCR, OLD_PYTHON, lane, masks, replay

from mjjax.arena.players import load_player
from mjjax.core.errors import InputError
from mjjax.core.trees import select
from mjjax.deploy.demo import play_game
from mjjax.deploy.export import export
from mjjax.deploy.runtime import Agent
from mjjax.mcr import rules, tactics
from mjjax.nets.resnet import ResNetConfig
from mjjax.store.network import Network

WITHOUT_JAX = """
import importlib, json, sys
for name in ("jax", "jaxlib", "flax", "torch"):
    sys.modules[name] = None
import numpy as np
package, folder = sys.argv[1:]
sys.path.insert(0, folder)
view, moves, rules, tactics, observe, runtime = (
    importlib.import_module(package + "." + name)
    for name in "core.view core.moves mcr.rules mcr.tactics mcr.observe deploy.runtime".split()
)
agent, results = runtime.Agent(folder), []
for fields in json.load(sys.stdin):
    a = [np.array(value, dtype)[()] for value, dtype in fields]
    seen = view.View(*a[:7], moves.Melds(*a[7:11]), a[11], rules.Context(a[12]))
    planes = [observe.LAYOUTS[name].observe(seen) for name in ("default", "kdens3", "tactical")]
    found = [rules.fan_on_offer(seen), rules.legal_mask(seen), *tactics.tactics(seen), *planes]
    results.append([np.asarray(x).tolist() for x in found + [agent.act(seen)]])
print(json.dumps(results))
"""


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "bot"
    export(Network.preset("mcr-small"), folder)
    return folder


@pytest.fixture(scope="module")
def positions(plain_games, tmp_path_factory, exported):
    """Views, and what JAX makes of them."""
    path = tmp_path_factory.mktemp("records") / "games.txt"
    path.write_text("".join(game.text for game in plain_games[:100]))
    _, found = replay(path)
    found = select(found, np.r_[0:6000:60, np.flatnonzero(masks(found)[:, 1])[::8][:50]])
    policy = load_player(str(exported))

    def everything(view):
        planes = [MCR.layouts[name].observe(view) for name in ("default", "kdens3", "tactical")]
        mask = rules.legal_mask(view)
        return [
            rules.fan_on_offer(view),
            mask,
            *tactics.tactics(view),
            *planes,
            policy(view, mask, None),
        ]

    return found.view, jax.device_get(jax.jit(jax.vmap(everything))(found.view))


@pytest.mark.parametrize(
    ("python", "package"),
    [(sys.executable, "mjjax"), (sys.executable, "mjjax_runtime"), (OLD_PYTHON, "mjjax_runtime")],
    ids=["installed", "exported", "python 3.6"],
)
def test_numpy_without_jax_gives_the_same_results(python, package, exported, positions):
    if python is None:
        pytest.skip("MJJAX_OLD_PYTHON is not set")
    views, expected = positions
    given = [
        [(leaf.tolist(), leaf.dtype.name) for leaf in jax.tree.leaves(lane(views, row))]
        for row in range(len(views.seat))
    ]
    command = [python, "-W", "error::RuntimeWarning", "-c", WITHOUT_JAX, package, exported]
    done = subprocess.run(command, input=json.dumps(given), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for ours, theirs in zip(zip(*json.loads(done.stdout)), expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_the_runtime_is_python_3_6_and_imports_only_numpy(exported):
    imported = set()
    for file in (exported / "mjjax_runtime").rglob("*.py"):
        tree = ast.parse(file.read_text(), feature_version=(3, 6))
        # Some Pythons from 3.12 on write such a string out in the quotes of the f-string around it.
        for field in (node for node in ast.walk(tree) if isinstance(node, ast.FormattedValue)):
            assert not {"'", '"'} & set(ast.unparse(field.value)), file
        for node in tree.body:
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module)
    assert imported - sys.stdlib_module_names == {"numpy"}


@pytest.mark.parametrize("python", [sys.executable, OLD_PYTHON], ids=["this python", "python 3.6"])
def test_a_hangzhou_export_plays_as_the_network_does(python, tmp_path):
    if python is None:
        pytest.skip("MJJAX_OLD_PYTHON is not set")
    export(Network.preset("hangzhou-resnet"), tmp_path / "bot")
    policy, rules = load_player(tmp_path / "bot", "hangzhou"), Agent(tmp_path / "bot").rules
    expected = play_game(
        rules, lambda view: int(policy(view, rules.legal_mask(view), None)), seed=0
    )
    assert json.loads(subprocess.check_output([python, tmp_path / "bot"])) == expected


def test_a_torch_export_of_an_ensemble_plays_without_mjjax_as_it_does_in_jax(tmp_path):
    other = Network.new(MCR, ResNetConfig("default", width=4, depth=2, hidden=8))
    export([Network.new(MCR, ResNetConfig("kdens3", 4, 1, "cells", 8)), other], tmp_path, "torch")
    code = """
import json, sys, torch
sys.modules["jax"] = sys.modules["mjjax"] = None
import model
from mjjax_runtime.deploy.demo import play_game
assert [isinstance(network, torch.nn.Module) for network in model.load()] == [True, True]
print(json.dumps(play_game(model.agent().rules, model.agent().act, 0)))
"""
    found = json.loads(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path))
    policy = load_player(tmp_path)
    act = lambda view: int(policy(view, rules.legal_mask(view), None))  # noqa: E731
    assert found == play_game(rules.RULES, act, 0)


def test_an_export_that_disagrees_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr("mjjax.store.network.NORM_EPSILON", 1.0)
    with pytest.raises(InputError, match="logits differ"):
        export(Network.new(MCR, ResNetConfig(width=4, depth=1, hidden=8)), tmp_path / "bot")
    assert not list(tmp_path.iterdir())


def test_logits_too_large_for_fp16_to_keep_their_order_are_refused(tmp_path):
    network = Network.new(MCR, ResNetConfig(width=4, depth=1, hidden=8))
    bias = np.random.default_rng(0).normal(300, 0.1, 235).astype(np.float32)
    bias[234] = 0  # an action that is hardly ever legal must not widen the tolerance
    with pytest.raises(InputError, match="logits differ"):
        export(
            dataclasses.replace(network, arrays={**network.arrays, "logits/bias": bias}), tmp_path
        )


def test_a_huge_illegal_logit_never_wins(exported, positions, monkeypatch):
    agent, view = Agent(exported), lane(positions[0], 0)
    monkeypatch.setattr(agent, "logits", lambda _: np.where(rules.legal_mask(view), -5, 1e30)[None])
    assert rules.legal_mask(view)[agent.act(view)]


def test_nothing_is_lost_to_a_failed_or_misplaced_export(exported, tmp_path):
    network, before = Network.preset("mcr-small"), Network.load(exported).digest
    huge = dataclasses.replace(network, arrays={n: 1e6 * a for n, a in network.arrays.items()})
    with pytest.raises(InputError, match="fp16"):
        export(huge, exported)
    assert Network.load(exported).digest == before
    network.save(tmp_path / "weights.npz")
    with pytest.raises(InputError, match="something other than an export"):
        export(network, tmp_path)
    mine = shutil.copytree(exported, tmp_path / "copy") / "mjjax_runtime" / "mine.py"
    mine.touch()
    with pytest.raises(InputError, match="mine"):
        export(network, tmp_path / "copy")
