"""Games a second under random legal play, for mjjax and its peers, side by side on one core.

    pip install -e ".[bench]" && python benchmarks/engines.py [GAME]

The JAX engines run through plain `vmap(step)` with auto-reset, called from a Python loop.
Choosing the random action is part of the time, for every engine.
"""

import random
import sys
import time

from common import pin_to_one_core, report

pin_to_one_core()

import jax
import numpy as np
from riichienv import RiichiEnv

import mjjax
from mjjax.arena.self_play import self_play
from mjjax.bench.engines import make_engine, make_mahjax_engine, measure_python_loop
from mjjax.bench.timing import rate
from mjjax.core.trees import select
from mjjax.games import GAMES
from mjjax.hangzhou.features import successor_rows


def keys(lanes: int) -> jax.Array:
    return jax.random.split(jax.random.key(0), lanes)


def riichienv_rate(observing: bool) -> float:
    env = RiichiEnv(skip_mjai_logging=True)

    def game() -> int:
        views = env.reset()
        while not env.done():
            if observing:
                for view in views.values():
                    view.encode()
            views = env.step({seat: random.choice(v.legal_actions()) for seat, v in views.items()})
        return 1

    return rate(game)


def measure_game(
    name: str, table_count: int, spec: str = "random", with_observations: bool = False
) -> float:
    engine = make_engine(GAMES[name], mjjax.load_player(spec, name), with_observations)
    return measure_python_loop(engine, table_count, seconds=6)


def footprint(name: str, lanes: int = 1024) -> tuple[float, float]:
    """The seconds that `step` takes to compile, and the bytes of a table."""
    env = mjjax.auto_reset(mjjax.make(name))
    state, start = jax.jit(jax.vmap(env.init))(keys(lanes)), time.perf_counter()
    jax.block_until_ready(jax.jit(jax.vmap(env.step))(state, state.legal_action_mask.argmax(1)))
    return time.perf_counter() - start, sum(x.nbytes for x in jax.tree.leaves(state)) / lanes


def successor_rate(lanes: int) -> float:
    """Decisions a second given their full successor rows, on positions from `rule:race`'s games."""
    teacher = mjjax.load_player("rule:race", "hangzhou")
    _, batch = next(self_play(GAMES["hangzhou"], teacher, 256, seed=0))
    order = np.random.default_rng(0).permutation(len(batch.rows.action))[:4096]
    pieces = [jax.device_put(select(batch.rows.view, part)) for part in order.reshape(-1, lanes)]
    features = jax.jit(jax.vmap(successor_rows))
    features(pieces[0])
    return rate(lambda: sum(len(jax.block_until_ready(features(p)).action) for p in pieces))


def main() -> None:
    riichi, riichi_observing, mahjax_games = (
        riichienv_rate(False),
        riichienv_rate(True),
        measure_python_loop(make_mahjax_engine(), 256, seconds=30),
    )
    report("riichienv", riichi, "games/s")
    report("riichienv, observing", riichi_observing, "games/s")
    report("MahJax, 256 tables", mahjax_games, "games/s")
    for name in sys.argv[1:] or GAMES:
        game = GAMES[name]
        for lanes in (1024, 64, 16_384):
            games = measure_game(name, lanes)
            note = f"{games / riichi:.1f} x riichienv, {games / mahjax_games:.0f} x MahJax"
            report(f"{name}, {lanes:,} tables", games, "games/s", note)
        compiling, size = footprint(name)
        report(f"{name}, compiling step", compiling, "s")
        report(f"{name}, state of a table", size, "bytes")
        games = measure_game(name, 1024, with_observations=True)
        report(
            f"{name}, observing", games, "games/s", f"{games / riichi_observing:.1f} x riichienv"
        )
        report(
            f"{name}, rule:{game.teacher} self-play",
            measure_game(name, 1024, f"rule:{game.teacher}"),
            "games/s",
        )
    for lanes in (256, 1024):
        report(
            f"hangzhou successor rows, {lanes:,} at a time", successor_rate(lanes), "decisions/s"
        )


if __name__ == "__main__":
    main()
