"""Player specs, as commands take them, turned into players."""

import hashlib
import inspect
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

from ..core.errors import InputError
from ..core.game import Game
from ..core.view import View
from ..games import game_named
from ..store.specs import load_networks
from .batch_policy import LanePlayer, is_pytree
from .network_policy import greedy
from .program import Program
from .terms import TIME_LIMIT
from .user_code import as_player, import_player

Player = LanePlayer | Program


class Entrant(NamedTuple):
    player: Player
    identity: str  # changes with its weights or its files, wherever those are stored
    is_network: bool = False


def load_player(spec: str | Path, game: str | Game = "mcr") -> Any:
    """The player that a spec names; a built-in one is a policy `(view, mask, key) -> action`.

    docs/environment.md lists the specs.
    """
    return load_entrant(spec, game_named(game) if isinstance(game, str) else game).player


def load_entrant(spec: str | Path | Player, game: Game, time_limit: float = TIME_LIMIT) -> Entrant:
    if not isinstance(spec, str | Path):
        return _given(spec, game)
    kind, _, rest = str(spec).partition(":")
    if spec == "random":
        return Entrant(Partial(random_action), "random")
    if kind == "rule":
        if rest not in game.rule_policies:
            known = ", ".join(f"rule:{name}" for name in game.rule_policies)
            raise InputError(f"{game.name} has no {spec}; it has {known}")
        policy = game.rule_policies[rest]()
        return Entrant(policy, f"{spec} {_digest(jax.tree.leaves(policy))}".strip())
    if kind == "python":
        player, sources = import_player(rest, game)
        return Entrant(
            player, f"{spec} {_file_digest(sources)} {_digest(_weights(player))}".strip()
        )
    if kind == "botzone":
        if game.name != "mcr":
            raise InputError(f"botzone: programs play mcr, not {game.name}")
        program = Program.probed(rest, time_limit)
        files = (Path(word) for word in program.command)
        return Entrant(program, f"{spec} {_file_digest(files)}".strip())
    networks = [network.folded() for network in load_networks(str(spec), game)]
    digests = "+".join(sorted(network.digest[:16] for network in networks))
    return Entrant(greedy(networks), f"weights {digests}", is_network=True)


def random_action(view: View | None, mask: jax.Array, key: jax.Array) -> jax.Array:
    """A uniformly random legal action, from one random number."""
    # Counting within groups of sixteen vectorises, and is far quicker than one long running sum.
    groups = jnp.pad(mask, (0, -len(mask) % 16)).reshape(-1, 16).astype(jnp.uint8)
    sizes = groups.sum(1, dtype=jnp.uint8)
    pick = (jax.random.uniform(key) * sizes.sum(dtype=jnp.uint8)).astype(jnp.uint8)
    passed = jnp.cumsum(sizes) <= pick
    group = passed.sum(dtype=jnp.int32)
    within = jnp.cumsum(groups[group]) <= pick - (sizes * passed).sum(dtype=jnp.uint8)
    return 16 * group + within.sum(dtype=jnp.int32)


def _given(player: Any, game: Game) -> Entrant:
    """An object, known by its name, its weights and the source of its function."""
    function = getattr(player, "func", getattr(player, "function", player))
    name, source = getattr(function, "__qualname__", type(function).__name__), ""
    with suppress(OSError, TypeError):  # it has no source, as when typed at a prompt
        source = inspect.getsource(function)
    identity = f"{name} {_digest([source.encode(), *_weights(player)])}"
    return Entrant(as_player(player, game, name) if callable(player) else player, identity)


def _weights(player: Any) -> list[Any]:
    return jax.tree.leaves(player) if is_pytree(player) else []


def _digest(arrays: Iterable[Any]) -> str:
    content = b"".join(np.asarray(array).tobytes() for array in arrays)
    return hashlib.sha256(content).hexdigest()[:16] if content else ""


def _file_digest(paths: Iterable[Path]) -> str:
    return _digest(np.fromfile(path, np.uint8) for path in paths if os.path.isfile(path))
