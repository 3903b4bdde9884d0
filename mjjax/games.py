"""The games, by name."""

import inspect
from typing import Any

from .core.env import Env
from .core.errors import InputError
from .core.game import Game
from .hangzhou.game import HANGZHOU
from .mcr.game import MCR

GAMES = {game.name: game for game in (MCR, HANGZHOU)}


def game_named(name: str) -> Game:
    if name not in GAMES:
        raise InputError(f"there is no game {name!r}; there is {', '.join(GAMES)}")
    return GAMES[name]


def make(name: str, **options: Any) -> Env:
    """An environment. docs/environment.md lists each game's options."""
    game = game_named(name)
    known = inspect.signature(game.make).parameters
    for option in options:
        if option not in known:
            raise TypeError(f"{name} has no option {option!r}; it has {', '.join(known)}")
    return game.make(**options)
