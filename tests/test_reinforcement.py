"""Both trainers, whole, on a tiny ResNet."""

import dataclasses
import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from helpers import HANGZHOU, MCR, same

from mjjax.cli import main
from mjjax.core import devices
from mjjax.core.errors import InputError
from mjjax.core.trees import select
from mjjax.learn.checkpoints import Checkpoints
from mjjax.learn.reinforce import Reinforcement, reinforce
from mjjax.learn.reinforce_config import BranchConfig, PpoConfig
from mjjax.learn.rl.batch import NO_ROOT
from mjjax.learn.rl.pool import load_pool
from mjjax.nets.resnet import ResNetConfig
from mjjax.store import schema
from mjjax.store.network import Network

RELEASE = Path(__file__).parent / "fixtures" / "release_0_1_0"
TOUCHY = f"python:{Path(__file__).with_name('touchy.py')}:touchy"
# A large epsilon, so that Adam does not magnify rounding.
COMMON = {"learning_rate": 0.02, "against": TOUCHY, "eval_seats": 256, "epsilon": 1e-4}
POOL = (TOUCHY,) * 5 + ("self", "past")
PPO = PpoConfig(6, 63, pool=POOL, past_every=2, lag=1, save_every=2, ema=0.1, **COMMON)
BRANCH = BranchConfig(4, 16, pool=(TOUCHY,), kl=0.05, save_every=1, lanes=16, **COMMON)


@pytest.fixture(scope="module")
def start():
    return Network.new(MCR, ResNetConfig("default", width=4, depth=1, hidden=16))


@pytest.fixture(scope="module")
def ppo_run(start, tmp_path_factory):
    out = tmp_path_factory.mktemp("ppo")
    reinforce(start, PPO, out)
    return out


def read_metrics(out):
    return [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]


def get_initial_score(start, config):
    trainer = Reinforcement(start, config)
    return trainer.evaluate_state(trainer.init_state())["score/high"]


def make_command(method, config, init, **changes):
    """The arguments that give `config`, with its default settings left out."""
    arguments, defaults = ["train", method, "--init", str(init)], type(config)()
    for name, value in vars(dataclasses.replace(config, **changes)).items():
        if value != getattr(defaults, name):
            arguments += [f"--{name}".replace("_", "-"), *map(str, np.ravel(value))]
    return arguments


def start_process(arguments, device_count):
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(device_count)}
    return subprocess.Popen([sys.executable, "-m", "mjjax", *arguments], env=environment)


def assert_processes_succeed(processes):
    try:
        assert [process.wait(600) for process in processes] == [0] * len(processes)
    finally:
        for process in processes:
            process.kill()


def assert_same_weights(first, second, start):
    first, second = Network.load(first).arrays, Network.load(second).arrays
    assert np.abs(first["logits/bias"] - start.arrays["logits/bias"]).max() > 0.01
    for name, array in first.items():
        np.testing.assert_allclose(second[name], array, atol=2e-5, err_msg=name)


def test_ppo_learns_and_keeps_its_best(start, ppo_run):
    entries = read_metrics(ppo_run)
    assert entries[-1]["score/low"] > get_initial_score(start, PPO)
    assert Network.load(ppo_run / "best").training["score"] == max(e["score"] for e in entries)
    assert Network.load(ppo_run).training["entropy"] == 0.05  # no metric has its name
    assert entries[-1]["drift/first_ratio"] > 1e-3  # it samples with older weights


def test_ppo_saves_its_value_head_and_a_later_run_starts_from_it(ppo_run):
    trained = Network.load(ppo_run)
    assert trained.arrays["value_head/value/kernel"].any()
    assert same(Reinforcement(trained, PPO).get_initial_train_state().params, dict(trained.arrays))


def test_branches_learn_in_steps_of_their_kl(start, tmp_path):
    reinforce(start, BRANCH, tmp_path)
    assert read_metrics(tmp_path)[-1]["score/low"] > get_initial_score(start, BRANCH)
    assert max(entry["drift/first_ratio"] for entry in read_metrics(tmp_path)) < 1e-5

    config = dataclasses.replace(BRANCH, kl=1e-3, learning_rate=0.1)
    trainer = Reinforcement(start, config)
    state, experience = trainer.sample_experience(trainer.init_state())
    network = trainer.get_network(trainer.update_weights(state, experience)[0])
    # With a rate of zero, the probe measures the KL of the weights that it is given.
    frozen = Reinforcement(network, dataclasses.replace(config, learning_rate=1e-30))
    _, metrics = frozen.update_weights(frozen.init_state(), experience)
    assert metrics.probe_kl == pytest.approx(config.kl, rel=0.4)


@pytest.mark.parametrize("config", [PPO, BRANCH], ids=["ppo", "branch"])
def test_an_iteration_makes_no_implicit_transfer_and_donates_its_state(start, config):
    trainer = Reinforcement(start, config)
    first, _ = trainer.run_steps(trainer.init_state(), 0, 1)
    with jax.transfer_guard("disallow"):
        second, _ = trainer.run_steps(first, 1, 2)
    assert devices.get_first_shard(second.train.iteration) == 2
    assert all(array.is_deleted() for array in first.train.params.values())


def test_trajectories_depend_on_neither_the_lanes_nor_the_row_capacity(start):
    def get_trajectories(**sizes):
        trainer = Reinforcement(start, BRANCH)
        sizes = trainer.sampler.sizes._replace(**sizes)
        trainer.sampler = dataclasses.replace(trainer.sampler, sizes=sizes)
        experience, trajectories = (
            jax.device_get(trainer.sample_experience(trainer.init_state())[1]),
            [],
        )
        for batch, targets, minibatches in (select(experience, device) for device in range(2)):
            labels, behaviour = batch.labels, batch.decisions.behaviour
            root_count = np.where(labels.root == NO_ROOT, -1, batch.roots.count[labels.root])
            columns = labels.table, root_count, behaviour.temperature, behaviour.chosen
            rows = np.stack([*columns, targets.advantage, *minibatches], 1)[: batch.counters.rows]
            trajectories.append(sorted(rows.tolist()))
        return trajectories, trainer.sampler.sizes.rows

    expected, _ = get_trajectories()
    trajectories, row_capacity = get_trajectories(lanes=3, rows=100)
    assert row_capacity > 100
    assert trajectories == expected


def test_a_killed_run_resumes_to_the_same_weights(start, ppo_run, tmp_path):
    def kill(done, total):
        if done > 2:
            raise SystemExit

    with pytest.raises(SystemExit):
        reinforce(start, PPO, tmp_path, kill)
    assert Network.load(tmp_path).training["step"] == 2
    # Settings that are left out keep the run's values.
    resumed = reinforce(start, dataclasses.replace(PPO, tables=None, ema=None), tmp_path)
    assert resumed.digest == Network.load(ppo_run).digest
    with pytest.raises(InputError, match="its lag is 1, not 2"):
        reinforce(start, dataclasses.replace(PPO, lag=2), tmp_path)


def test_a_time_limit_stops_a_run_that_then_resumes(start, ppo_run, tmp_path, capsys):
    start.save(init := tmp_path / "start.npz")
    out = ["--out", str(tmp_path / "run")]
    assert main([*make_command("ppo", PPO, init, iterations=None), "--minutes", "0.01", *out]) == 0
    assert "iterations" in capsys.readouterr().out
    assert Network.load(tmp_path / "run").training["step"] == 1
    assert main([*make_command("ppo", PPO, init), *out]) == 0
    assert Network.load(tmp_path / "run").digest == Network.load(ppo_run).digest


def test_two_processes_continue_a_ppo_run_as_one_would(start, tmp_path):
    start.save(init := tmp_path / "start.npz")
    one, two, unused = (str(tmp_path / name) for name in ("one", "two", "unused"))
    assert main([*make_command("ppo", PPO, init, iterations=1), "--out", one]) == 0
    shutil.copytree(one, two)
    command = make_command("ppo", PPO, init, iterations=2)
    assert main([*command, "--out", one]) == 0
    with socket.create_server(("127.0.0.1", 0)) as free:
        command += f"--coordinator 127.0.0.1:{free.getsockname()[1]} --processes 2".split()
    assert_processes_succeed(
        [
            start_process([*command, "--process", str(number), "--out", out], device_count=2)
            for number, out in enumerate((two, unused))
        ]
    )
    assert not Path(unused).exists()
    assert_same_weights(Path(one), Path(two), start)


def test_branches_give_the_same_weights_on_one_device_as_on_two(start, tmp_path):
    start.save(init := tmp_path / "start.npz")
    command = [*make_command("branch", BRANCH, init, iterations=1), "--minutes", "0.01", "--out"]
    assert main([*command, str(tmp_path / "two")]) == 0
    assert_processes_succeed([start_process([*command, tmp_path / "one"], device_count=1)])
    assert_same_weights(tmp_path / "one", tmp_path / "two", start)


@pytest.mark.parametrize("method", ["ppo", "branch"])
def test_a_run_of_release_0_1_0_continues_from_its_checkpoint(method, tmp_path):
    shutil.copytree(RELEASE / "training" / method, tmp_path, dirs_exist_ok=True)
    common = {"against": "random", "eval_seats": 16, "iterations": 3}
    config = {
        "ppo": PpoConfig(pool=("self", "past", "random"), past_every=2, lag=1, **common),
        "branch": BranchConfig(
            tables=2, pool=("random",), temperatures=(1.0, 1.5), save_every=2, **common
        ),
    }[method]
    network, stored = Network.load(RELEASE / "weights/resnet.npz"), Network.load(tmp_path)
    _, before = Checkpoints(tmp_path).restore()
    result = reinforce(network, dataclasses.replace(config, iterations=4), tmp_path)
    _, after = Checkpoints(tmp_path).restore()
    assert [entry["step"] for entry in read_metrics(tmp_path)] == [2, 4]
    assert result.has_value_head == (method == "ppo")
    assert set(before) - set(after) == {"state-optimisers-critic-1-count"}
    count = "state-optimisers-policy-1-count"
    assert 0 < before[count] <= after[count] <= before[count] + 2 * result.training["updates"]
    if method == "ppo":  # the last iteration sampled with the weights that the checkpoint led to
        lagged = after["state-recent-0-logits-bias-value"] - stored.arrays["logits/bias"]
        assert 0 < np.abs(lagged).max() < 8 * result.training["learning_rate"]


def test_the_order_of_a_checkpoints_tables_is_unchanged():
    """They are stored by position. A change needs a migration in `unflatten_tables`."""
    for game, expected in ((MCR, "d52cc3659167"), (HANGZHOU, "8ad7439ea391")):
        source = load_pool(Network.preset(f"{game.name}-compact"), PpoConfig()).source
        lane, _ = jax.eval_shape(source.start_table, np.uint32(0), np.int32(0))
        leaves = [(jax.tree_util.keystr(p), x.shape) for p, x in jax.tree.leaves_with_path(lane)]
        assert hashlib.sha256(repr(leaves).encode()).hexdigest()[:12] == expected


def test_every_setting_has_a_stored_key():
    assert set(schema.REINFORCEMENT_SETTING_KEYS) == {*vars(PpoConfig()), *vars(BranchConfig())}


def test_the_pool_seats_one_learner_among_its_entries(start):
    config = BranchConfig(pool=("start", "past", "past", "random", "self"))
    draw_tables = jax.jit(jax.vmap(load_pool(start.folded(), config).source.draw_table, (None, 0)))
    tables, learner_seats = jax.device_get(draw_tables(np.uint32(0), np.arange(600)))
    is_learner = learner_seats[:, None] == np.arange(4)
    assert not tables.seating[is_learner].any()
    np.testing.assert_allclose(np.bincount(learner_seats) / 600, 0.25, atol=0.06)
    np.testing.assert_allclose(np.bincount(tables.seating[~is_learner]) / 1800, 0.2, atol=0.04)
    assert tables.wall.max() < 0


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (BranchConfig(lengths=("2",)), "1 to 1 games"),
        (BranchConfig(tilts=(0, 0, 1, 1, 1)), "no directions"),
        (PpoConfig(hand_weight=1.0), "predicts the opponents' hands"),
        (PpoConfig(tables=2**20, rollout_steps=1024), "lower --tables"),
    ],
)
def test_settings_that_do_not_suit_the_network_or_device_are_refused(start, config, cause):
    with pytest.raises(InputError, match=cause):
        Reinforcement(start, config)


def test_default_tables_shrink_to_the_memory_and_programs_are_checked_too(start, monkeypatch):
    trainer = Reinforcement(start, PPO)
    monkeypatch.setattr(devices, "memory", lambda: 6 << 20)
    assert Reinforcement(start, PpoConfig()).config.tables == 32
    monkeypatch.setattr(devices, "memory", lambda: 1 << 20)
    with pytest.raises(InputError, match="lower --tables"):
        trainer.run_steps(trainer.init_state(), 0, 1)
