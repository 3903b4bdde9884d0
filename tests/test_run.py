"""The training loop, with an algorithm that only counts and a simulated clock."""

import dataclasses
import json
import types

import jax.numpy as jnp
import numpy as np
import pytest

from mjjax.core.errors import InputError
from mjjax.learn.checkpoints import Checkpoints
from mjjax.learn.metrics import Metrics
from mjjax.learn.run import read_stored_plan, run_training
from mjjax.store import schema
from mjjax.store.specs import load_network


class CountingAlgorithm:
    """A step takes 1 second, an evaluation 5, and the first call 10 more to compile."""

    best_metric = "score"

    def __init__(self, network, clock):
        self.network, self.clock, self.compile_seconds = network, clock, 0

    def init_state(self):
        return 0

    def run_steps(self, state, start, stop):
        self.clock.now += stop - start + 10 - self.compile_seconds
        self.compile_seconds = 10
        return state + sum(range(start, stop)), np.arange(start, stop, dtype=float)

    def evaluate_state(self, state):
        self.clock.now += 5
        return {"score": float(state)}

    def get_network(self, state):
        arrays = {name: np.full_like(array, state) for name, array in self.network.arrays.items()}
        return dataclasses.replace(self.network, arrays=arrays)

    def export_state(self, state):
        return {"sum": np.array(state)}

    def import_state(self, arrays):
        assert list(arrays) == ["sum", "step"]
        return int(arrays["sum"])


@pytest.fixture
def train(monkeypatch):
    """Returns a function that runs the loop, and returns its network and simulated seconds."""
    clock, network = types.SimpleNamespace(now=0.0), load_network("weights:mcr")
    monkeypatch.setattr("mjjax.learn.run.time", types.SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(Metrics, "_plot", lambda self: None)

    def run(directory, steps, deadline=None, save_every=20, **settings):
        clock.now, plan = 0.0, {"method": "bc", "steps": steps, **settings}
        algorithm = CountingAlgorithm(network, clock)
        arguments = "steps", save_every, directory, lambda *_: None, deadline
        return run_training(algorithm, plan, *arguments), clock.now

    return run


def read_metrics(directory):
    return [json.loads(line) for line in (directory / "metrics.jsonl").read_text().splitlines()]


def test_a_run_stops_by_its_deadline_and_resumes_to_the_same_result(train, tmp_path):
    expected, _ = train(tmp_path / "whole", 50)
    stopped, seconds = train(tmp_path / "parts", 50, deadline=50)
    assert 47 < seconds <= 50
    assert 20 < stopped.training["step"] < 40
    assert stopped.training["score"] == sum(range(stopped.training["step"]))
    assert train(tmp_path / "parts", 50)[0].digest == expected.digest
    assert read_metrics(tmp_path / "parts") == read_metrics(tmp_path / "whole")


@pytest.mark.parametrize("deadline", [13.5, 16, 33, 38, 44, 61])
def test_a_deadline_is_met_wherever_it_falls(train, tmp_path, deadline):
    assert deadline - 14 < train(tmp_path, 50, deadline=deadline)[1] <= deadline


def test_an_expired_deadline_makes_one_step_and_postpones_its_evaluation(train, tmp_path):
    for step in (1, 2, 3):
        network, _ = train(tmp_path, 3, deadline=0, save_every=2)
        assert (network.training["step"], "score" in network.training) == (step, False)
    assert train(tmp_path, 3, save_every=2)[0].training["score"] == 3
    train(tmp_path, 4, save_every=2)
    losses = [(entry["step"], entry["loss"]) for entry in read_metrics(tmp_path)]
    assert losses == [(2, 0.5), (3, 2), (4, 3)]


def test_a_run_without_a_step_limit_accepts_any_total_from_its_step(train, tmp_path):
    with pytest.raises(InputError, match="needs a time limit"):
        train(tmp_path, None)
    train(tmp_path, 2)
    step = train(tmp_path, None, deadline=110)[0].training["step"]
    assert read_stored_plan(tmp_path)["steps"] is None
    with pytest.raises(InputError, match=f"has reached step {step}"):
        train(tmp_path, step - 1)
    assert train(tmp_path, step)[0].training["score"] == sum(range(step))
    assert read_stored_plan(tmp_path)["steps"] == step


def test_a_setting_missing_from_a_stored_plan_takes_its_default(train, tmp_path, monkeypatch):
    assert read_stored_plan(tmp_path) == {}
    train(tmp_path, 1)
    monkeypatch.setitem(schema.PLAN_DEFAULTS, "bc", {"momentum": 0.0})
    assert read_stored_plan(tmp_path)["momentum"] == 0
    with pytest.raises(InputError, match=r"its momentum is 0\.0, not 0\.5"):
        train(tmp_path, 2, momentum=0.5)
    assert train(tmp_path, 2, momentum=0.0)[0].training["step"] == 2


def test_a_checkpoint_restores_every_dtype_and_shape_without_a_template(tmp_path):
    arrays = {
        "scalar": np.array(3, np.int32),
        "a/mask.0": np.array([True, False]),
        "empty": np.zeros((2, 0), np.int8),
        "half": np.ones(3, jnp.bfloat16),
        "double": np.array([0.1]),
    }
    Checkpoints(tmp_path).save(7, arrays, load_network("weights:mcr"))
    step, restored = Checkpoints(tmp_path).restore()
    assert (step, restored.keys()) == (7, arrays.keys())
    for key, array in arrays.items():
        np.testing.assert_array_equal(restored[key], array, strict=True)
