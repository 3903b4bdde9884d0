"""The networks that a player spec names."""

import os
from importlib import resources
from pathlib import Path

from ..core.errors import InputError
from ..core.game import Game
from .network import Network
from .paths import networks_at

MOST_MEMBERS = 64
_OTHER_PLAYERS = ("rule:", "python:", "botzone:")


def load_networks(spec: str | Path, game: Game | None = None) -> list[Network]:
    """An ensemble's members, or the one network. They must play `game`, if that is given."""
    spec = str(spec)
    parts = [spec] if os.path.exists(spec) or spec.startswith(_OTHER_PLAYERS) else spec.split("+")
    if len(parts) > MOST_MEMBERS:
        raise InputError(f"an ensemble has at most {MOST_MEMBERS} members, not {len(parts)}")
    networks = []
    for part in parts:
        for network in _members(part):
            game = game or network.game
            if network.game is not game:
                raise InputError(f"{part} plays {network.game.name}, not {game.name}")
            networks.append(network)
    return networks


def load_network(spec: str | Path, game: Game | None = None) -> Network:
    networks = load_networks(spec, game)
    if len(networks) > 1:
        raise InputError(f"{spec} is an ensemble of {len(networks)}; give one network")
    return networks[0]


def names_a_network(spec: str) -> bool:
    return spec != "random" and not spec.startswith(_OTHER_PLAYERS)


def _members(spec: str) -> list[Network]:
    kind, _, name = spec.partition(":")
    if kind == "new":
        return [Network.preset(name)]
    if kind == "weights" and name:
        shipped = Path(str(resources.files("mjjax") / "weights"))
        if name not in (file.stem for file in shipped.glob("*.npz")):
            raise InputError(
                f"no network is shipped as {spec}; there are weights:mcr and weights:hangzhou"
            )
        return [Network.load(shipped / f"{name}.npz")]
    if os.path.exists(spec):
        return networks_at(Path(spec))
    if not names_a_network(spec):
        raise InputError(f"{spec} is not a network; give weights:GAME, new:PRESET or a path")
    raise InputError(
        f"{spec!r} is no file or folder, nor random, rule:NAME, weights:GAME, new:PRESET, "
        "python:MODULE:NAME or botzone:COMMAND"
    )
