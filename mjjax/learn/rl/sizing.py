"""The settings and sizes that are left to the network and the device, and the memory guard."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from ...arena.caches import usual_tokens
from ...core import devices
from ...core.choices import SLOTS
from ...core.errors import InputError
from ...core.tiles import SEATS
from ...nets.resnet import ResNetConfig
from ...nets.transformer.config import TransformerConfig
from ...store.network import Network
from ..reinforce_config import MOST_TABLES, STEPS_PER_GAME, BranchConfig, PolicyConfig, PpoConfig
from .sampler import SamplerSizes

# A seat's decisions in a game of competent play and of random play, each with a margin.
_USUAL_DECISIONS, _MANY_DECISIONS = 18, 36
_JOBS_PER_CPU_LANE = 12  # with fewer, lanes wait long for the last games


class Widths(NamedTuple):
    """What suits one device and one kind of network."""

    tables: int  # PPO's default; on a CPU, for all devices together
    updates: int  # PPO's default
    lanes: int  # at most, for whole tables and branches
    chunk: int  # decisions in a forward pass
    microbatch: int  # rows in a backward pass
    slot_counts: tuple[int, ...] = ()  # see `Objective`; a decision averages eight legal actions


_CPU_WIDTHS = {
    "compact": Widths(512, 16, 512, 256, 64, (3, 9, 12, SLOTS)),
    "resnet": Widths(128, 4, 512, 64, 256),
    "large resnet": Widths(128, 4, 16, 8, 128),
    "transformer": Widths(128, 4, 512, 64, 128),
    "large transformer": Widths(128, 4, 16, 8, 128),
}
_ACCELERATOR_WIDTHS = {
    "compact": Widths(32_768, 64, 32_768, 65_536, 32_768),
    "resnet": Widths(16_384, 32, 32_768, 16_384, 16_384),
    "large resnet": Widths(4096, 16, 16_384, 4096, 4096),
    "transformer": Widths(4096, 16, 16_384, 4096, 8192),
    "large transformer": Widths(1024, 8, 16_384, 512, 1024),
}


def get_network_kind(network: Network) -> str:
    """A "compact" network scores only the legal actions, so its features cost more than it does."""
    kinds = {ResNetConfig: "resnet", TransformerConfig: "transformer"}
    kind = kinds.get(type(network.config), "compact")
    return f"large {kind}" if network.is_large and kind != "compact" else kind


def get_widths(network: Network) -> Widths:
    return (_CPU_WIDTHS if devices.on_cpu() else _ACCELERATOR_WIDTHS)[get_network_kind(network)]


def resolve_settings(
    network: Network, config: PolicyConfig, stored: Mapping[str, Any]
) -> PolicyConfig:
    """Fills in each None setting from a stored run or by default. `tables` may stay so."""
    is_compact, widths = get_network_kind(network) == "compact", get_widths(network)
    defaults: dict[str, Any] = {"learning_rate": 3e-5 if network.is_large else 3e-4}
    if isinstance(config, PpoConfig):
        defaults |= {"updates": widths.updates, "entropy": 0.05, "trace": 0.9, "save_every": 20}
        defaults |= {
            "rollout_steps": STEPS_PER_GAME,
            "ema": 0.0,
            "hand_weight": 0.125 * _predicts_hands(network),
        }
        if is_compact:
            rate = 5e-4 if network.is_large else 2e-3
            defaults |= {"learning_rate": rate, "entropy": 0.15, "trace": 0.8}
            defaults |= {"ema": 0.95, "save_every": 50}
    settings = {name: stored.get(name, value) for name, value in defaults.items()}
    settings["tables"] = stored.get("tables")
    config = dataclasses.replace(
        config, **{name: value for name, value in settings.items() if getattr(config, name) is None}
    )
    if getattr(config, "hand_weight", 0) and not _predicts_hands(network):
        raise InputError("--hand-weight needs a network that predicts the opponents' hands")
    return config


def _predicts_hands(network: Network) -> bool:
    return getattr(network.config, "predicts_hands", False)


def propose_sizes(
    network: Network, config: PolicyConfig, is_continuing: bool
) -> Iterable[SamplerSizes]:
    """From the widest, halving whichever of `tables` and `lanes` the config leaves open."""
    widths, device_count = get_widths(network), jax.device_count()
    table_count = config.tables or min(
        widths.tables * (1 if devices.on_cpu() else device_count), MOST_TABLES
    )
    while True:
        if is_continuing:
            assert isinstance(config, PpoConfig) and config.rollout_steps  # noqa: PT018
            tables = -(-table_count // device_count)
            chunk = min(config.lanes or widths.chunk, tables)
            yield SamplerSizes(table_count, tables, tables, chunk, tables * config.rollout_steps)
        else:
            yield from _propose_episodic_sizes(config, widths, table_count)
        if config.tables or (table_count := table_count // 2) < device_count:
            return


def _propose_episodic_sizes(
    config: PolicyConfig, widths: Widths, table_count: int
) -> Iterable[SamplerSizes]:
    tables, longest = -(-table_count // jax.device_count()), int(np.max(config.length_ranges))
    games = int(tables * (np.mean(config.length_ranges) + longest) / 2)
    if isinstance(config, BranchConfig):
        branches, is_root_only = len(config.temperatures), config.credit == "root"
        roots = _add_margin(lambda decisions: games * decisions)
        rows = _add_margin(lambda n: games * n * (1 + branches * (1 if is_root_only else n // 2)))
        # A game's branches, in whole games: about eight, or eight for each that is played on.
        jobs, min_lanes = games * 8 * (1 if is_root_only else branches), 16
    else:
        roots, rows = 0, _add_margin(lambda decisions: SEATS * games * decisions)
        jobs, min_lanes = tables, min(8, tables)
    lanes = jobs // _JOBS_PER_CPU_LANE if devices.on_cpu() else jobs
    lanes = config.lanes or int(np.clip(lanes, min_lanes, widths.lanes))
    player_count = min(len({*config.pool, "self"}), 4)
    while lanes:
        chunk = int(np.clip(lanes // player_count, 1, widths.chunk))
        lanes -= 0 if config.lanes else lanes % chunk
        yield SamplerSizes(table_count, tables, lanes, chunk, rows, roots, usual_tokens(longest))
        lanes = lanes // 2 if not config.lanes and lanes > min_lanes else 0


def _add_margin(get_needed: Callable[[int], int]) -> int:
    """A capacity that seldom has to grow, which recompiles. `get_needed` takes decisions a game."""
    spare_rows = 16_384 if devices.on_cpu() else 1 << 20  # so few are not worth saving
    return max(get_needed(_USUAL_DECISIONS), min(get_needed(_MANY_DECISIONS), spare_rows))


def count_program_bytes(compiled: Any) -> int:
    """All that one device holds while it runs a compiled program."""
    memory = compiled.memory_analysis()
    held = memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
    return held + memory.temp_size_in_bytes


def check_memory(needed_bytes: float, subject: str, share: float = 1.0) -> None:
    """Raises `InputError` if `needed_bytes` exceed that `share` of a device's memory."""
    if needed_bytes > (limit := share * devices.memory()):
        raise InputError(
            f"{subject} {needed_bytes / 2**30:,.1f} GiB on each device, where the limit is "
            f"{limit / 2**30:,.1f}; lower --tables, --lanes, --microbatch or --lengths"
        )
