"""What is checked and timed, at the sizes that suit a CPU or an accelerator."""

import dataclasses
import platform
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import jax

from .. import __version__
from ..arena.players import load_player
from ..core import devices
from ..games import GAMES
from ..learn.sources import from_play
from ..store.network import Network
from ..store.specs import load_network
from .agreement import Agreement, check_agreement
from .cloning import cloning_figures
from .engines import measure_engines
from .timing import Figure
from .trainers import measure_reinforcement

_CLONING_GAME_COUNT = 256


class Sizes(NamedTuple):
    """Table counts and the batch size are per device."""

    check_specs: tuple[str, ...]
    check_table_count: int
    check_decision_count: int
    engine_table_count: int
    mahjax_env_ids: tuple[str, ...]
    cloning_presets: tuple[str, ...]
    cloning_player: str  # generates the data, which affects only the tactical features' cost
    batch_size: int


SMALL = Sizes(
    check_specs=tuple(f"weights:{name}" for name in GAMES),
    check_table_count=64,
    check_decision_count=128,
    engine_table_count=1024,
    mahjax_env_ids=("red_mahjong",),
    cloning_presets=("mcr-small", "kdens3"),
    cloning_player="rule:planner",
    batch_size=128,
)
LARGE = Sizes(
    check_specs=(*SMALL.check_specs, "new:kdens3", "new:mcr-small"),  # a ResNet with each head
    check_table_count=1024,
    check_decision_count=512,
    engine_table_count=131_072,
    mahjax_env_ids=("red_mahjong", "no_red_mahjong"),
    cloning_presets=("kdens3",),
    cloning_player="random",
    batch_size=1024,
)


def describe_machine() -> dict[str, Any]:
    return {
        "devices": devices.describe(),
        "cores": devices.cores(),
        "python": platform.python_version(),
        "mjjax": __version__,
        "jax": jax.__version__,
    }


def run_suite(
    parts: Collection[str], is_large: bool, seconds: float, torch_compile: bool
) -> Iterator[Agreement | Figure]:
    sizes, device_count = LARGE if is_large else SMALL, jax.local_device_count()
    if "check" in parts:
        table_count = device_count * sizes.check_table_count
        for spec in sizes.check_specs:
            yield from check_agreement(load_network(spec), table_count, sizes.check_decision_count)
    if "engines" in parts:
        table_count = device_count * sizes.engine_table_count
        yield from measure_engines(list(GAMES.values()), table_count, sizes.mahjax_env_ids, seconds)
    if "cloning" in parts:
        data = from_play(GAMES["mcr"], load_player(sizes.cloning_player), _CLONING_GAME_COUNT)
        batch_size = device_count * sizes.batch_size
        for name, network in _make_networks(sizes.cloning_presets):
            yield from cloning_figures(name, network, data, batch_size, seconds, torch_compile)
    if "reinforcement" in parts:
        yield from measure_reinforcement(is_large, seconds)


def _make_networks(presets: tuple[str, ...]) -> Iterator[tuple[str, Network]]:
    """A preset with tactical features is also timed without them, since torch computes none."""
    for preset in presets:
        yield preset, (network := Network.preset(preset))
        if network.config.layout == "tactical":
            config = dataclasses.replace(network.config, layout="default")
            yield f"{preset} without tactics", Network.new(network.game, config)
