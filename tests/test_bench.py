import json
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import MCR

from mjjax.arena.players import load_player
from mjjax.bench import agreement, engines, suite
from mjjax.bench.cloning import cloning_figures
from mjjax.cli import main
from mjjax.learn.sources import from_play
from mjjax.nets.resnet import ResNetConfig
from mjjax.store.network import Network

TINY = ResNetConfig(width=4, depth=1, hidden=8)


class CounterState(NamedTuple):
    step_count: jax.Array
    terminated: jax.Array


def make_counter_engine(game_length):
    def step(state, key):
        return CounterState((state.step_count + 1) % game_length, state.step_count == 0)

    return engines.Engine(lambda key: CounterState(jnp.asarray(0), jnp.asarray(False)), step)


@pytest.fixture(scope="module")
def recorded_games():
    network, env = Network.new(MCR, TINY), MCR.make()
    keys = jax.random.split(jax.random.key(0), 2)
    initial_states = jax.device_get(jax.vmap(env.init)(keys))
    return network, env, initial_states, agreement.play_games(network, env, keys, np.arange(2))


def scale_logits(trajectory, precision_index, factor):
    logits = trajectory.logits[:, :, precision_index]
    np.multiply(logits, factor, out=logits, where=np.isfinite(logits))


@pytest.mark.parametrize(
    ("corrupt", "expected_failures"),
    [
        (lambda t: None, []),
        (lambda t: t.state.table.hands[9, 1].fill(0), ["positions"]),
        (lambda t: t.state.rewards[-1].fill(1), ["positions"]),
        (lambda t: scale_logits(t, 0, 1.05), ["logits, default precision"]),
        (lambda t: scale_logits(t, 1, 1.5), ["logits, bfloat16"]),
        (lambda t: scale_logits(t, 1, -1), ["logits, bfloat16", "argmax, bfloat16"]),
        (lambda t: scale_logits(t, 1, np.nan), ["logits, bfloat16", "argmax, bfloat16"]),
    ],
)
def test_the_check_detects_incorrect_results(recorded_games, corrupt, expected_failures):
    corrupt(trajectory := jax.tree.map(np.copy, recorded_games[-1]))
    results = agreement.compare_with_cpu(*recorded_games[:-1], trajectory, 48)
    failures = [r.name.removeprefix("mcr: ").removeprefix("kdens3 ") for r in results if not r.ok]
    assert failures == expected_failures


def test_the_compiled_loop_counts_games_even_in_less_than_one_game_length():
    loop = engines.CompiledLoop(make_counter_engine(game_length=107), table_count=20)
    throughput = loop.measure_throughput(seconds=0)
    assert throughput.steps_per_second / throughput.games_per_second == pytest.approx(107, rel=0.2)


def test_the_python_loop_counts_games():
    assert engines.measure_python_loop(make_counter_engine(10), table_count=2, seconds=0) > 0


def test_the_command_reports_as_json(monkeypatch, capsys):
    monkeypatch.setattr(suite, "GAMES", {"mcr": MCR})
    monkeypatch.setattr(suite, "SMALL", suite.SMALL._replace(engine_table_count=8))
    monkeypatch.setattr(engines, "find_spec", lambda name: True)
    monkeypatch.setattr(engines, "make_mahjax_engine", lambda env_id: make_counter_engine(10))
    failed = agreement.Agreement("mcr: positions", 9, 1, False)
    monkeypatch.setattr(suite, "check_agreement", lambda *arguments: [failed])
    assert main(["bench", "--json", "--only", "check", "engines", "--seconds", "0.2"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert (report["devices"], report["checks"][0]) == ("2 x cpu", failed._asdict())
    rate_units = ["games/s", "steps/s"]
    units, values = ([figure[key] for figure in report["figures"]] for key in ("unit", "value"))
    assert units == [*rate_units, *rate_units, "times", "times", *rate_units]
    assert min(values) > 0
    assert values[4:6] == pytest.approx([values[2] / values[0], values[3] / values[1]])


def test_cloning_is_timed_beside_eager_and_compiled_torch(monkeypatch):
    torch, modes = pytest.importorskip("torch"), []
    monkeypatch.setattr(torch, "compile", lambda model, mode: modes.append(mode) or model)
    data = from_play(MCR, load_player("random"), 20)
    figures = cloning_figures("tiny", Network.new(MCR, TINY), data, 8, 0.01, torch_compile=True)
    mjjax_rate, eager_rate, eager_ratio, compiled_rate, compiled_ratio = (f.value for f in figures)
    assert eager_ratio == pytest.approx(mjjax_rate / eager_rate)
    assert compiled_ratio == pytest.approx(mjjax_rate / compiled_rate)
    assert modes == ["default"]
