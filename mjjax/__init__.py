"""Mahjong AI in JAX: exact engines, rule policies, training and export."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .arena.players import load_player
    from .core.env import Env, State, auto_reset
    from .core.errors import InputError
    from .core.startup import use_machine
    from .core.view import View
    from .games import make
    from .viewer.picture import show

__version__ = "0.1.0"
__all__ = [
    "Env",
    "InputError",
    "State",
    "View",
    "auto_reset",
    "load_player",
    "make",
    "show",
    "use_machine",
]

# Imported on first use, so that `mjjax --help` and the numpy-only modules do not load JAX.
_HOMES = {
    "Env": ".core.env",
    "InputError": ".core.errors",
    "State": ".core.env",
    "View": ".core.view",
    "auto_reset": ".core.env",
    "load_player": ".arena.players",
    "make": ".games",
    "show": ".viewer.picture",
    "use_machine": ".core.startup",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mjjax' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
