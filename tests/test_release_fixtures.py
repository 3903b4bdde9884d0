"""Files that release 0.1.0 wrote still open, and its unfinished runs continue."""

import dataclasses
import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from helpers import HANGZHOU

from mjjax.arena.summary import Lead, Standing, Summary
from mjjax.arena.tables import Tally
from mjjax.arena.terms import Terms
from mjjax.arena.tournament import tournament
from mjjax.core.trees import select
from mjjax.hangzhou.hindsight import recalled
from mjjax.learn.cloning import clone
from mjjax.learn.cloning_config import CloningConfig
from mjjax.learn.dataset import Dataset
from mjjax.learn.teachers import Teachers
from mjjax.nets.inputs import Inputs
from mjjax.store import schema
from mjjax.store.specs import load_network

FIXTURES = Path(__file__).parent / "fixtures" / "release_0_1_0"
DIGESTS = json.loads((FIXTURES / "expected/digests.json").read_text())
NETWORKS = [name for name in DIGESTS if not name.startswith("data/")]


@pytest.fixture(scope="module")
def datasets():
    return {name: Dataset.load(FIXTURES / f"data/{name}.npz") for name in ("mcr", "hangzhou")}


@pytest.mark.parametrize("name", NETWORKS)
def test_weights_open_with_the_same_digest(name):
    assert load_network(FIXTURES / name).digest == DIGESTS[name]


@pytest.mark.parametrize("name", [name for name in NETWORKS if not name.startswith("training/")])
def test_weights_give_the_same_logits(name, datasets):
    network = load_network(FIXTURES / name)
    data = datasets[network.game.name]
    rows = select(data.rows, np.linspace(0, len(data) - 1, 8).astype(int))
    views = rows.view
    if Path(name).stem == "transformer":
        first_games = np.searchsorted(data.tables, data.tables)[rows.game]
        views = jax.jit(jax.vmap(recalled, (0, 0, None, 0, 0)))(
            views, rows.hindsight.seen, data.chronicles, rows.game, first_games
        )
    output = jax.jit(lambda model, views: model(Inputs(views).of(model)))(network.module(), views)
    logits = np.asarray(output.logits)
    expected = np.load(FIXTURES / "expected/logits.npz")[Path(name).stem]
    legal = np.unpackbits(rows.mask, axis=1, count=logits.shape[1]) > 0
    np.testing.assert_allclose(logits[legal], expected[legal], atol=1e-4)


@pytest.mark.parametrize("game", ["mcr", "hangzhou"])
def test_a_dataset_has_the_same_digest_and_is_saved_with_the_same_columns(game, datasets, tmp_path):
    assert datasets[game].digest == DIGESTS[f"data/{game}.npz"]
    datasets[game].save(tmp_path / "data.npz")
    saved, expected = np.load(tmp_path / "data.npz"), np.load(FIXTURES / f"data/{game}.npz")
    assert set(saved) == set(expected)
    for key in expected:
        np.testing.assert_array_equal(saved[key], expected[key], strict=True)


@pytest.mark.parametrize("method", ["bc", "distill"])
def test_an_unfinished_cloning_run_continues(method, datasets, tmp_path):
    shutil.copytree(FIXTURES / "training" / method, tmp_path, dirs_exist_ok=True)
    config, teachers = CloningConfig(steps=5, batch=16, save_every=2, validation_share=0.3), None
    if method == "distill":
        config = dataclasses.replace(config, ema=0.5, clip=1.0, augment="off")
        teachers = Teachers([load_network(FIXTURES / "weights/dense_resnet.npz")])
    network, steps = load_network(FIXTURES / "weights/resnet.npz"), []
    result = clone(
        network, datasets["mcr"], config, tmp_path, lambda n, _: steps.append(n), teachers
    )
    expected = load_network(FIXTURES / f"expected/{method}.npz")
    assert (steps[0], steps[-1]) == (
        load_network(FIXTURES / "training" / method).training["step"],
        5,
    )
    for key, array in expected.arrays.items():
        np.testing.assert_allclose(result.arrays[key], array, atol=1e-4, err_msg=key)
    assert result.training["loss"] == pytest.approx(expected.training["loss"], rel=1e-4)


def test_an_unfinished_tournament_continues_to_the_same_files(tmp_path):
    shutil.copytree(FIXTURES / "tournament", tmp_path, dirs_exist_ok=True)
    players, games = {"shipped": FIXTURES / "weights/shipped_hangzhou.npz", "random": "random"}, []
    terms = Terms(32, duel=True, lengths=(1, 2))
    tournament(HANGZHOU, players, terms, tmp_path, lambda count, _: games.append(count))
    assert 0 < games[0] < games[-1]

    def read_json(file):
        return json.loads(file.read_text(), parse_float=lambda text: round(float(text), 9))

    for name in ("summary.json", "scores_and_fan.json"):
        assert read_json(tmp_path / name) == read_json(FIXTURES / "expected" / name)
    lines, expected_lines = (
        sorted((directory / "groups.jsonl").read_text().splitlines())
        for directory in (tmp_path, FIXTURES / "expected")
    )
    assert lines == expected_lines


@pytest.mark.parametrize(
    ("keys", "classes"),
    [
        (schema.CLONING_SETTING_KEYS, [CloningConfig]),
        (schema.TOURNAMENT_SETTING_KEYS, [Terms]),
        (schema.TALLY_KEYS, [Tally]),
        (schema.SUMMARY_KEYS, [Summary, Standing, Lead]),
    ],
)
def test_every_field_has_a_stored_key_of_its_own(keys, classes):
    assert set(keys) == {field for each in classes for field in each.__annotations__}
    assert len(set(keys.values())) == len(keys)


@pytest.mark.parametrize(("lengths", "expected"), [(["1"], 64), (["8", "9-15"], 640)])
def test_an_older_ppo_run_keeps_the_size_of_its_batch(lengths, expected):
    defaults = schema.get_plan_defaults({"method": "ppo", "lengths": lengths})
    assert defaults["rollout_steps"] == expected


def test_a_renamed_field_keeps_its_stored_key_and_an_unmapped_one_is_an_error():
    config = dataclasses.make_dataclass("Config", ["batch_size"])(8)
    assert schema.encode_fields(config, schema.make_key_map("", batch_size="batch")) == {"batch": 8}
    with pytest.raises(KeyError, match="batch_size"):
        schema.encode_fields(config, schema.CLONING_SETTING_KEYS)
    with pytest.raises(KeyError, match="games"):
        schema.flatten_state(Tally(*range(len(Tally._fields))), schema.CLONING_STATE_KEYS)
