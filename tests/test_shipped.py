"""The compact network, its layout, and the weights that ship."""

import json
import subprocess
import sys
from importlib import resources

import jax
import numpy as np
import pytest
from helpers import HANGZHOU, MCR, OLD_PYTHON

from mjjax.core.choices import select_options
from mjjax.core.trees import stack
from mjjax.deploy.demo import play_game
from mjjax.deploy.export import export
from mjjax.deploy.portable import exported_agent
from mjjax.store.network import Network
from mjjax.store.specs import load_network


def test_an_action_stands_for_its_best_option():
    mask, owners = np.array([1, 0, 1, 1], bool), np.array([2, 0, 2, -1])
    scores, rows = np.float32([-9, 1 - np.log(3), 1, 99]), np.float32([[7], [8], [4], [99]])
    found = select_options(mask, owners, scores, rows, np.asarray, np.float32([5]))
    assert found.action[:4].tolist() == [0, 2, 3, -1]
    np.testing.assert_allclose(found.prior[:3], [-np.log(3), 0, -12], atol=1e-6)
    np.testing.assert_allclose(found.features[:2, 0], [3, -1], atol=1e-3)
    np.testing.assert_allclose(found.context, [5, 5], atol=1e-3)


@pytest.mark.parametrize(
    ("game", "targets", "fingerprint"),
    [(MCR, ["botzone"], 19.29), (HANGZHOU, ["torch", "numpy"], 94.28)],
    ids=["mcr", "hangzhou"],
)
def test_a_shipped_network_is_the_same_exported_as_in_jax(game, targets, fingerprint, tmp_path):
    network, views = load_network(f"weights:{game.name}", game), []
    assert (resources.files("mjjax") / f"weights/{game.name}.npz").stat().st_size < 10**7

    def by_the_prior(view):
        views.append(view)
        choices = network.layout.observe(view)
        return int(choices.action[choices.prior.argmax()])

    assert play_game(game.make().rules, by_the_prior, 3)["winner"] is not None
    seen = jax.device_get(jax.jit(jax.vmap(network.layout.observe))(stack(views)))
    # Stored networks rely on this layout staying as it is.
    everything = np.concatenate([part.ravel() for part in seen[1:]])
    assert everything @ np.cos(np.arange(len(everything))) == pytest.approx(fingerprint, abs=0.02)

    logits, new = (
        network.module()(seen).logits,
        Network.preset(f"{game.name}-compact").module()(seen).logits,
    )
    assert (np.take_along_axis(new, seen.action, 1) == seen.prior)[seen.action >= 0].all()
    assert np.abs(new - logits).max() > 1
    for to in targets:
        export(network, tmp_path / to, to)
        with exported_agent(tmp_path / to) as agent:
            exported = np.concatenate([agent.logits(view) for view in views])
        np.testing.assert_allclose(exported, logits, atol=0.01)
    if to == "numpy":
        played = subprocess.check_output([OLD_PYTHON or sys.executable, tmp_path / to])
        assert json.loads(played)["winner"] is not None
