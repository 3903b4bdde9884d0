"""The opponents that a learner meets, and the tables that seat them."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ...arena.batch_policy import needs_history
from ...arena.host_policy import HostPolicy
from ...arena.players import load_entrant
from ...arena.program import Program
from ...arena.remembering import Remembering
from ...arena.tables import LINEUPS, Lane, Tables, TableSpec, tables_of
from ...core.backend import lookup
from ...core.errors import InputError
from ...core.tiles import SEATS
from ...core.turns import ALL_SEATS
from ...nets.transformer.config import TransformerConfig
from ...store.network import Network
from ...store.specs import load_networks, names_a_network
from ..reinforce_config import PolicyConfig
from .architecture import Params

LEARNER = 0  # its player number
_OWN_ENTRIES = ("self", "start", "past")


@dataclasses.dataclass(frozen=True)
class TableSource:
    """Starts a run's tables on the device. A seed and a table's number decide all of it."""

    tables: Tables
    rules: tuple[str, ...]
    length_ranges: tuple[tuple[int, int], ...]
    entries: tuple[int, ...]  # the player numbers that each opponent is drawn from

    @property
    def longest(self) -> int:
        return max(high for _, high in self.length_ranges)

    def draw_table(self, seed: jax.Array, number: jax.Array) -> tuple[TableSpec, jax.Array]:
        """The table, and the seat that the learner is sure to have."""
        number &= 2**31 - 1
        key = jax.random.fold_in(jax.random.key(seed, impl="threefry2x32"), LINEUPS)
        bits = jax.random.bits(jax.random.fold_in(key, number), (SEATS + 2,)) >> 1
        seat_draws, learner_draw, length_draw = bits[:SEATS].astype(jnp.int32), *bits[SEATS:]
        learner_seat = (learner_draw % SEATS).astype(jnp.int32)
        opponents = lookup(np.array(self.entries, np.int32), seat_draws % len(self.entries))
        seating = jnp.where(learner_seat == ALL_SEATS, LEARNER, opponents)
        low, high = lookup(np.array(self.length_ranges, np.int32), number % len(self.length_ranges))
        length = low + length_draw.astype(jnp.int32) % (high - low + 1)
        # Tournaments and sets number their walls from zero up, so they never deal these.
        wall: Any = -1 - number
        context = self.tables.game.table_context(self.rules, wall)
        return TableSpec(wall, wall, length, seating, context), learner_seat

    def start_table(self, seed: jax.Array, number: jax.Array) -> tuple[Lane, jax.Array]:
        spec, learner_seat = self.draw_table(seed, number)
        return self.tables.start(seed, spec)._replace(tally=None), learner_seat


class Pool(NamedTuple):
    """Players are numbered: the learner, its past checkpoints, `frozen`, then `others`."""

    source: TableSource
    past_count: int
    frozen: list[Params]  # networks of the learner's architecture, which share its compiled code
    others: list[Any]
    identities: list[str]  # of the config's entries
    has_caches: bool  # whether one of `others` keeps key/value caches


def load_pool(learner: Network, config: PolicyConfig) -> Pool:
    game, past_count = learner.game, config.pool.count("past")
    max_length = max(game.length_weights)
    if not all(1 <= length <= max_length for length in np.ravel(config.length_ranges)):
        raise InputError(f"a {game.name} table has from 1 to {max_length} games")
    rules = tuple(config.rules.split(","))
    game.table_context(rules, np.zeros(0, np.int32))  # refuses unknown rules

    frozen, others, identities = dict[str, Params](), dict[str, Any](), list[str]()
    for spec in dict.fromkeys(config.pool):
        if spec in _OWN_ENTRIES:
            networks, identity = [learner] * (spec == "start"), spec
        else:
            entrant = load_entrant(spec, game)
            networks = load_networks(spec, game) if names_a_network(spec) else []
            identity = entrant.identity
        if [network.folded().config for network in networks] == [learner.config]:
            frozen[spec] = dict(networks[0].for_play().arrays)
        elif spec not in _OWN_ENTRIES:
            if isinstance(entrant.player, HostPolicy | Program):
                raise InputError(f"{spec} runs on the host, so it cannot be in the pool")
            others[spec] = entrant.player
        identities += [identity] * config.pool.count(spec)

    numbers = {spec: number for number, spec in enumerate([*frozen, *others], 1 + past_count)}
    named = [numbers.get(spec, LEARNER) for spec in config.pool if spec != "past"]
    players = list(others.values())
    history = isinstance(learner.config, TransformerConfig) or any(map(needs_history, players))
    source = TableSource(
        tables_of(game, history, config.stable_wall),
        rules,
        tuple(config.length_ranges),
        (*named, *range(1, 1 + past_count)),
    )
    has_caches = any(isinstance(player, Remembering) for player in players)
    return Pool(source, past_count, list(frozen.values()), players, identities, has_caches)
