import dataclasses
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from helpers import MCR, masks
from tensorboardX.proto.event_pb2 import Event

from mjjax import cli
from mjjax.cli.training import TrainCloning
from mjjax.core.errors import InputError, Stopped
from mjjax.core.trees import select
from mjjax.learn.cloning import Cloning, clone, learning_rates
from mjjax.learn.cloning_config import CloningConfig, Dagger
from mjjax.learn.dagger import clone_with_dagger
from mjjax.learn.dataset import planes_of
from mjjax.learn.losses import distillation_loss, smoothed_cross_entropy
from mjjax.learn.sources import from_records
from mjjax.learn.teachers import Teachers
from mjjax.nets.resnet import ResNetConfig
from mjjax.store.network import Network
from mjjax.store.specs import load_network

CONFIG = CloningConfig(steps=60, batch=32, save_every=20, validation_share=0.2, ema=0.8)
OPTIONS = "--steps 60 --batch 32 --save-every 20 --validation-share 0.2 --ema 0.8"
SHAPE = ResNetConfig("default", width=8, depth=1, head="cells", hidden=16)


@pytest.fixture(scope="module")
def run(plain_games, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cloning")
    (folder / "games.txt").write_text("".join(game.text for game in plain_games[:60]))
    data, start = from_records([folder / "games.txt"], pytest.fail), Network.new(MCR, SHAPE)
    data.save(folder / "set.npz")
    start.save(folder / "start.npz")
    return folder, data, start, clone(start, data, CONFIG, folder / "run")


def command(folder, out, *options, **environment):
    words = f"-m mjjax train bc --data set.npz --init start.npz {OPTIONS} --out".split()
    return subprocess.Popen(
        [sys.executable, *words, out, *options],
        cwd=folder,
        env=os.environ | environment,
        stderr=-1,
        text=True,
    )


def test_the_loss_smooths_over_legal_actions_only():
    logits, mask = jnp.log(jnp.array([1.0, 3.0, 1e9])), jnp.array([True, True, False])
    expected = -0.95 * np.log(0.75) - 0.05 * np.log(0.25)
    assert smoothed_cross_entropy(logits, mask, 1, 0.1) == pytest.approx(expected)
    gradient = jax.grad(smoothed_cross_entropy)(logits, mask, 1, 0.1)
    np.testing.assert_allclose(gradient, [0.2, -0.2, 0], atol=1e-6)


def test_distillation_blends_the_teachers_with_the_smoothed_label():
    logits, mask = jnp.log(jnp.array([1.0, 3.0, 1e9])), jnp.array([True, True, False])
    target = 0.7 * np.array([0.6, 0.4]) + 0.3 * np.array([0.05, 0.95])
    found = distillation_loss(logits, mask, 1, jnp.array([0.6, 0.4, 0]), 0.7, 0.1)
    assert found == pytest.approx(-target @ np.log([0.25, 0.75]))


@pytest.mark.parametrize(("steps", "warm_up"), [(1, 0), (19, 0), (100, 5), (130_000, 2000)])
def test_the_rate_warms_up_and_falls_along_a_cosine(steps, warm_up):
    found = learning_rates(CloningConfig(steps, learning_rate=0.5), np.arange(steps))
    expected = optax.warmup_cosine_decay_schedule(0, 0.5, warm_up, steps)(np.arange(steps))
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_another_rate_and_length_need_no_compiling(run, caplog):
    _, data, start, _ = run

    def first_move(**changes):
        trainer = Cloning(start, data, dataclasses.replace(CONFIG, **changes), None)
        with jax.log_compiles():
            learner, _ = trainer.run_steps(trainer.init_state(), 0, 1)
        return learner.weights.params.hidden.kernel[...] - start.module().hidden.kernel[...]

    slow = first_move(steps=5, learning_rate=0.01)
    caplog.clear()
    np.testing.assert_allclose(first_move(steps=9, learning_rate=0.03), 3 * slow, atol=1e-6)
    assert np.abs(slow).max() == pytest.approx(0.01, rel=0.01)
    assert "Compiling" not in caplog.text


def test_training_learns_and_keeps_its_best_and_its_metrics(run):
    folder, data, _, trained = run
    history = [json.loads(line) for line in (folder / "run/metrics.jsonl").read_text().splitlines()]
    assert [entry["step"] for entry in history] == [20, 40, 60]
    assert history[-1]["loss"] < history[0]["loss"] - 0.05
    best = Network.load(folder / "run/best").training["validation_accuracy"]
    assert best == max(entry["validation_accuracy"] for entry in history)
    assert load_network(folder / "run/checkpoints/60").digest == trained.digest
    assert (folder / "run/curves.png").read_bytes().startswith(b"\x89PNG")

    held = select(data.rows, data.split(0.2)[1])
    logits = jax.jit(lambda model, v: model(planes_of(model.layout, v)).logits)(
        trained.module(), held.view
    )
    right = np.where(masks(held), logits, -np.inf).argmax(1) == held.action
    claims = masks(held)[:, 0] & ~masks(held)[:, 1]
    assert history[-1]["validation_accuracy"] == pytest.approx(right.mean())
    assert history[-1]["accuracy_by_decision/claim"] == pytest.approx(right[claims].mean())

    (events,), losses = (folder / "run/tensorboard").iterdir(), []
    content = events.read_bytes()
    while content:  # a record is a length, its checksum, an event and its checksum
        end = 12 + struct.unpack("Q", content[:8])[0]
        event, content = Event.FromString(content[12:end]), content[end + 4 :]
        losses += [(event.step, v.simple_value) for v in event.summary.value if v.tag == "loss"]
    assert losses == [(entry["step"], pytest.approx(entry["loss"])) for entry in history]


def test_the_average_includes_batch_norms_statistics(run):
    _, data, start, _ = run
    cloning = Cloning(start, data, CONFIG, None)
    earlier, _ = cloning.run_steps(cloning.init_state(), 40, 50)
    before = [np.array(leaf) for leaf in jax.tree.leaves(earlier.average)]
    learner, _ = cloning.run_steps(earlier, 50, 51)
    after, average = map(jax.tree.leaves, learner[:2])
    assert len(average) == len(start.arrays)
    for old, new, mean in zip(before, after, average, strict=True):
        assert not np.array_equal(old, new)
        np.testing.assert_allclose(mean, 0.8 * old + 0.2 * new, atol=1e-6)


def test_steps_donate_their_state_and_make_no_implicit_transfer(run):
    _, data, start, _ = run
    cloning = Cloning(start, data, CONFIG, None)
    state, first_losses = cloning.run_steps(cloning.init_state(), 0, 2)
    with jax.transfer_guard("disallow"):
        _, losses = cloning.run_steps(state, 2, 5)
    assert all(leaf.is_deleted() for leaf in jax.tree.leaves(state))
    _, expected = cloning.run_steps(cloning.init_state(), 0, 5)
    np.testing.assert_array_equal([*first_losses, *losses], expected)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_run_between_checkpoints_and_it_resumes_exactly(run, tmp_path, stop):
    folder, data, start, trained = run
    with pytest.raises(Stopped, match="stopped at step 1;"):
        clone(start, data, CONFIG, tmp_path, lambda step, _: step and signal.raise_signal(stop))
    assert Network.load(tmp_path).training["step"] == 1
    reported = []
    resumed = clone(start, data, CONFIG, tmp_path, lambda step, _: reported.append(step))
    assert (reported[0], resumed.digest) == (1, trained.digest)
    assert (tmp_path / "metrics.jsonl").read_text() == (folder / "run/metrics.jsonl").read_text()


def test_a_killed_command_resumes_to_the_same_weights(run, tmp_path):
    folder, data, start, trained = run
    with command(folder, tmp_path, JAX_NUM_CPU_DEVICES="2") as process:
        while process.poll() is None and not (tmp_path / "checkpoints/20").exists():
            time.sleep(0.005)
        process.kill()
    assert Network.load(tmp_path).training["step"] < 60
    assert clone(start, data, CONFIG, tmp_path).digest == trained.digest


def test_two_devices_train_like_one(run, tmp_path):
    folder, data, start, _ = run
    # Rounding tips a ReLU now and then, and the effect grows with every step, so there are few.
    flags = os.environ.get("XLA_FLAGS", "") + " --xla_force_host_platform_device_count=1"
    one = command(folder, tmp_path / "one", "--steps", "3", XLA_FLAGS=flags)
    two = clone(start, data, dataclasses.replace(CONFIG, steps=3), tmp_path / "two")
    assert "devices: 1 x" in one.communicate()[1]
    found, wanted, first = (
        np.concatenate([each.arrays[name].ravel() for name in start.arrays])
        for each in (Network.load(tmp_path / "one"), two, start)
    )
    gap = np.linalg.norm(found - wanted) / np.linalg.norm(wanted - first)
    assert gap < 0.01


def run_two_processes(directory, output_directory, *options):
    """Returns each process's exit status and stderr. They have one CPU device each."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    options = (*options, "--coordinator", address, "--processes", "2", "--process")
    processes = [
        command(directory, output_directory / index, *options, index, JAX_NUM_CPU_DEVICES="1")
        for index in "01"
    ]
    try:
        errors = [process.communicate(timeout=600)[1] for process in processes]
        return [process.returncode for process in processes], errors
    finally:
        for process in processes:
            process.kill()


def test_two_processes_resume_a_run_to_the_single_process_result(run, tmp_path):
    directory, data, start, _ = run
    config = dataclasses.replace(CONFIG, steps=4)
    expected = clone(start, data, config, tmp_path / "single")
    with pytest.raises(Stopped):
        clone(
            start,
            data,
            config,
            tmp_path / "0",
            lambda n, _: n and signal.raise_signal(signal.SIGINT),
        )
    statuses, errors = run_two_processes(directory, tmp_path, "--steps", "4")
    assert statuses == [0, 0], errors
    assert not (tmp_path / "1").exists()
    result = Network.load(tmp_path / "0")
    for name, array in expected.arrays.items():
        np.testing.assert_allclose(result.arrays[name], array, atol=2e-5, err_msg=name)
    for name in ("loss", "validation_loss"):
        assert result.training[name] == pytest.approx(expected.training[name], rel=1e-4)

    statuses, errors = run_two_processes(directory, tmp_path, "--steps", "3")
    assert statuses == [2, 2]
    assert all("its steps is 4, not 3" in error for error in errors)


def test_dagger_refuses_several_processes(run, tmp_path, monkeypatch):
    _, data, start, _ = run
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    with pytest.raises(InputError, match="DAgger runs in one process, not 2"):
        clone_with_dagger(start, data, CONFIG, Dagger(1), tmp_path)


def test_a_student_follows_its_teachers_weighted_mean_in_bfloat16(run, tmp_path):
    _, data, start, _ = run

    def always(kind, layout):
        network = Network.new(MCR, dataclasses.replace(SHAPE, layout=layout))
        biased = {"logits/bias": 30 * np.eye(8, dtype=np.float32)[kind]}
        return dataclasses.replace(network, arrays={**network.arrays, **biased})

    teachers = Teachers([always(0, "kdens3"), always(4, "default")], alpha=1, weights=(1, 3))
    config = dataclasses.replace(CONFIG, steps=400, save_every=400, learning_rate=0.02)
    config = dataclasses.replace(config, precision="bfloat16", augment="kdens3")
    student = clone(start, data, config, tmp_path, teachers=teachers)
    legal = masks(data.rows)
    pungs = select(data.rows, legal[:, 99:133].any(1) & (legal.sum(1) == 2))
    logits = student.module()(planes_of(student.layout, pungs.view)).logits
    assert jax.nn.softmax(logits, where=masks(pungs))[:, 0].mean() == pytest.approx(0.25, abs=0.04)


def test_a_loss_that_is_not_finite_stops_the_run_and_leaves_the_folder_free(run, tmp_path):
    _, data, start, trained = run
    broken = dataclasses.replace(start, arrays={n: 1e30 * a for n, a in start.arrays.items()})
    with pytest.raises(InputError, match="not finite at step 1; lower the learning rate"):
        clone(broken, data, CONFIG, tmp_path)
    assert clone(start, data, CONFIG, tmp_path).digest == trained.digest


def test_a_lost_or_damaged_checkpoint_costs_no_weights(run, tmp_path):
    folder, data, start, trained = run
    shutil.copytree(folder / "run", tmp_path, dirs_exist_ok=True)
    max(tmp_path.glob("checkpoints/60/default/**/d/*")).write_bytes(b"")
    assert clone(start, data, CONFIG, tmp_path).digest == trained.digest
    longer = dataclasses.replace(CONFIG, steps=70)
    with pytest.raises(InputError, match="checkpoint is damaged"):
        clone(start, data, longer, tmp_path)
    shutil.rmtree(tmp_path / "checkpoints/60")
    with pytest.raises(InputError, match="lost its checkpoint"):
        clone(start, data, longer, tmp_path)
    assert Network.load(tmp_path).digest == trained.digest


def test_another_runs_folder_is_left_alone(run):
    folder, data, start, trained = run
    with pytest.raises(InputError, match="its seed is 0, not 1"):
        clone(start, data, dataclasses.replace(CONFIG, seed=1), folder / "run")
    with pytest.raises(InputError, match="its method is bc, not distill"):
        clone(start, data, CONFIG, folder / "run", teachers=Teachers([trained]))
    with pytest.raises(InputError, match="its steps is 60, not 30"):
        clone(start, data, dataclasses.replace(CONFIG, steps=30), folder / "run")
    with pytest.raises(InputError, match="in use by something else"):
        clone(start, data, CONFIG, folder)


def test_options_amend_a_recipe(monkeypatch):
    seen = []
    monkeypatch.setattr(TrainCloning, "run", lambda self: seen.append(self))
    cli.main(
        ["train", "distill", "--recipe", "kdens3", "--batch", "8", "--out", "x", "--teacher", "a"]
    )
    (parsed,) = seen
    assert (parsed.init, parsed.teacher, parsed.alpha) == ("new:kdens3", [["a"]], 0.7)
    assert (parsed.config.steps, parsed.config.batch, parsed.config.ema) == (90_000, 8, 0.999)
