"""Static costs of mjjax's programs when compiled for an H100. It needs no GPU.

pip install -e ".[cuda]"
JAX_PLATFORMS=cpu python benchmarks/h100_counts.py step mcr random --tables 65536
JAX_PLATFORMS=cpu python benchmarks/h100_counts.py ppo new:mcr-compact
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from h100 import (
    compile_for_h100,
    count_costs,
    format_costs,
    get_h100_device,
    use_accelerator_code_paths,
)

import mjjax
from mjjax.bench.engines import make_engine
from mjjax.core import devices
from mjjax.games import GAMES
from mjjax.learn.cloning import Cloning
from mjjax.learn.cloning_config import KDENS3_TEACHER
from mjjax.learn.dataset import Dataset
from mjjax.learn.packing import Packs
from mjjax.learn.reinforce import Reinforcement
from mjjax.learn.reinforce_config import BRANCH_RECIPES, PPO_RECIPES
from mjjax.learn.rl.minibatches import Units
from mjjax.learn.teachers import Teachers
from mjjax.store.specs import load_network

Programs = Iterator[tuple[str, jax.stages.Compiled]]
_PACK_COUNT = 4096  # a run finds its own; packs take little memory


def compile_step(options: argparse.Namespace) -> Programs:
    """One auto-resetting step of every table, including the player's decision."""
    engine = make_engine(GAMES[options.game], mjjax.load_player(options.player, options.game))
    keys = jax.eval_shape(lambda: jax.random.split(jax.random.key(0), options.tables))
    states = jax.eval_shape(jax.vmap(engine.init), keys)
    yield "step", compile_for_h100(jax.vmap(engine.step), states, keys, donate_argnums=(0,))


def on_one_device(program: Callable[..., Any]) -> Callable[..., Any]:
    """A function for `pmap` as a plain one, in which the device axis has size one."""

    mesh, spec = jax.sharding.Mesh([get_h100_device()], devices.AXIS), jax.sharding.PartitionSpec()
    return jax.shard_map(
        lambda *arguments: program(*arguments),
        mesh=mesh,
        in_specs=spec,
        out_specs=spec,
        check_vma=False,
    )


def compile_iteration(options: argparse.Namespace) -> Programs:
    """The two programs of an RL iteration."""
    recipes = PPO_RECIPES if options.program == "ppo" else BRANCH_RECIPES
    trainer = Reinforcement(load_network(options.network), recipes[options.recipe])
    print(trainer.sampler.sizes, flush=True)
    shared = trainer.get_initial_train_state(), trainer.get_constants()
    init_carry = getattr(trainer.sampler, "init_carry", None)
    carry = init_carry and jax.eval_shape(on_one_device(init_carry), np.int32(0), shared[0].params)
    sample = on_one_device(trainer.get_sample_program())
    yield "sample", (sampled := compile_for_h100(sample, carry, *shared, donate_argnums=(0,)))

    capacity = units = None
    if trainer.pack_planner:
        capacity, index = trainer.pack_planner.usual_capacity, np.zeros(_PACK_COUNT, np.int32)
        pack = Packs.make_empty(capacity, options.program == "branch")
        units = Units(index, index, jax.tree.map(lambda leaf: leaf + index[:, None], pack))
    update, (_, experience) = on_one_device(trainer.get_update_program(capacity)), sampled.out_info
    yield "update", compile_for_h100(update, *shared, experience, units, donate_argnums=(0,))


def compile_cloning(options: argparse.Namespace) -> Programs:
    """The steps of `--recipe kdens3`: cloning, or distillation if there are teachers."""
    network = load_network(options.network)
    teachers = Teachers([network] * options.teachers) if options.teachers else None
    cloning = Cloning(network, Dataset.load(options.data), KDENS3_TEACHER, teachers)
    arguments = cloning.get_inputs(0, 1), np.int32(0), cloning.init_state()
    train = on_one_device(cloning.course.train)
    yield "steps", compile_for_h100(train, *arguments, donate_argnums=(2,))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    programs = parser.add_subparsers(dest="program", required=True)
    step = programs.add_parser("step", help=compile_step.__doc__)
    step.add_argument("game", choices=list(GAMES))
    step.add_argument("player", help="a player spec, such as random or weights:mcr")
    step.add_argument("--tables", type=int, default=65_536)
    step.set_defaults(compile_program=compile_step)
    for method in ("ppo", "branch"):
        iteration = programs.add_parser(method, help=compile_iteration.__doc__)
        iteration.add_argument("network", help="a spec, such as new:mcr-compact")
        iteration.add_argument("--recipe", default="large")
        iteration.set_defaults(compile_program=compile_iteration)
    cloning = programs.add_parser("clone", help=compile_cloning.__doc__)
    cloning.add_argument("network", help="a spec, such as new:kdens3")
    cloning.add_argument("data", type=Path, help="a training set, which counts in the total")
    cloning.add_argument("--teachers", type=int, default=0, help="copies of the network")
    cloning.set_defaults(compile_program=compile_cloning)
    return parser.parse_args()


def main() -> None:
    options, start_time = parse_options(), time.process_time()
    with use_accelerator_code_paths():
        for name, compiled in options.compile_program(options):
            seconds, start_time = time.process_time() - start_time, time.process_time()
            costs = format_costs(count_costs(compiled))
            print(f"{name}: {costs}; compiled in {seconds:.0f} CPU s", flush=True)


if __name__ == "__main__":
    main()
