"""Chooses a run's sampler: its kind, and the widest sizes that fit the device's memory."""

import jax
import numpy as np

from ...arena.caches import empty_cache
from ...arena.remembering import Remembering
from ...core import devices
from ...core.errors import InputError
from ...core.trees import blank, count_bytes
from ...store.network import Network
from ..reinforce_config import BranchConfig, PolicyConfig, PpoConfig
from . import sizing
from .architecture import Architecture
from .continuing_sampler import ContinuingSampler
from .episodic_sampler import EpisodicSampler
from .pool import Pool
from .sampler import Sampler, SamplerSizes

_ROW_OVERHEAD = 256  # bytes, for a row's behaviour, labels and targets
_BUFFER_SHARE = 2 / 3  # of the memory, for rows, lanes and caches; activations need the rest


def choose_sampler(
    network: Network, architecture: Architecture, pool: Pool, config: PolicyConfig
) -> Sampler:
    """A quick estimate decides. Each compiled program is checked exactly before it runs."""
    if isinstance(config, BranchConfig) and any(config.tilts) and not network.game.guide:
        raise InputError(f"{network.game.name} has no directions to tilt towards")
    # Key/value caches belong to the weights that filled them, so they cannot outlive an iteration.
    has_caches = architecture.is_sequence_model or pool.has_caches
    is_continuing = isinstance(config, PpoConfig) and not has_caches

    def make_sampler(sizes: SamplerSizes) -> Sampler:
        shared = pool.source, architecture, sizes
        if isinstance(config, BranchConfig):
            tilts, is_root_only = config.tilts * any(config.tilts), config.credit == "root"
            return EpisodicSampler(*shared, 0.0, False, config.temperatures, tilts, is_root_only)
        assert isinstance(config, PpoConfig)
        settings = *shared, config.temperature, bool(config.hand_weight)
        if is_continuing:
            assert config.rollout_steps
            return ContinuingSampler(*settings, config.rollout_steps)
        return EpisodicSampler(*settings)

    lane_bytes, row_bytes, token_bytes = _measure_unit_bytes(network, architecture, pool)
    for sizes in sizing.propose_sizes(network, config, is_continuing):
        sampler = make_sampler(sizes)
        needed_bytes = (sizes.lanes + sizes.tables + sizes.roots) * lane_bytes
        needed_bytes += sizes.rows * row_bytes
        if isinstance(sampler, EpisodicSampler):
            needed_bytes += sampler.prefixes.stored * token_bytes
        if needed_bytes <= _BUFFER_SHARE * devices.memory():
            break
    sizing.check_memory(needed_bytes, "the rows, tables and caches need", _BUFFER_SHARE)
    return sampler


def _measure_unit_bytes(
    network: Network, architecture: Architecture, pool: Pool
) -> tuple[int, int, int]:
    """The bytes of a lane, of a row, and of a token in all players' caches."""
    tables = pool.source.tables
    lane, _ = jax.eval_shape(pool.source.start_table, np.uint32(0), np.int32(0))
    view = jax.eval_shape(
        lambda state: tables.game.annals.forget(tables.env.view(state)), lane.state
    )
    if not architecture.is_sequence_model:
        # On numpy, which takes milliseconds where a trace takes seconds.
        view = network.layout.observe(blank(view))

    def make_caches(params: dict[str, jax.Array]) -> list[object]:
        cached = [player.models for player in pool.others if isinstance(player, Remembering)]
        models = [architecture.build_model(params), *(model for own in cached for model in own)]
        return [(c.encoder, c.readers) for model in models if (c := empty_cache(model, 1, 1, 1))]

    token_bytes = count_bytes(jax.eval_shape(make_caches, dict(network.arrays)))
    return count_bytes(lane), count_bytes(view) + _ROW_OVERHEAD, token_bytes
