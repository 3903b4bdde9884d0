"""Users' own functions as players."""

import importlib
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
from jax.tree_util import Partial

from ..core.errors import InputError
from ..core.game import Game
from .batch_policy import LanePlayer, is_pytree
from .host_policy import HostPolicy, described


class Folder:
    """A bot's own modules, which exist only while it runs: two versions may share their names."""

    def __init__(self, path: Path) -> None:
        self.path, self.modules = path.resolve(), dict[str, ModuleType]()

    @contextmanager
    def entered(self) -> Iterator[None]:
        displaced = {name: sys.modules[name] for name in self.modules if name in sys.modules}
        sys.modules.update(self.modules)
        sys.path.insert(0, str(self.path))
        known = len(sys.modules)
        try:
            yield
        finally:
            if len(sys.modules) > known:
                new = list(sys.modules.items())[known:]
                self.modules |= {name: module for name, module in new if self._owns(name, module)}
            sys.path.remove(str(self.path))
            for name in self.modules:
                sys.modules.pop(name, None)
            sys.modules.update(displaced)

    def _owns(self, name: str, module: ModuleType) -> bool:
        """By its top name, since a virtual environment may lie in the folder too."""
        place = getattr(module, "__file__", None) or next(
            iter(vars(module).get("__path__", [])), ""
        )
        top = self.path / name.partition(".")[0]
        return Path(place).is_relative_to(top) or Path(place) == top.with_suffix(".py")


def import_player(path: str, game: Game) -> tuple[LanePlayer, list[Path]]:
    """The player that MODULE:NAME names, and the source files that it came from."""
    module_name, _, name = path.rpartition(":")
    if not module_name or not name:
        raise InputError(f"python:{path} must be python:MODULE:NAME")
    # As under `python -m`, the current folder comes first. A module may be given by its file.
    file = Path(module_name)
    folder = Folder(file.parent if file.suffix == ".py" else Path())
    try:
        with folder.entered():
            module = importlib.import_module(file.stem if file.suffix == ".py" else module_name)
            function = getattr(module, name)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load python:{path}: {described(error)}") from error
    own, *others = (Path(vars(m).get("__file__") or "") for m in (module, *folder.modules.values()))
    if file.suffix == ".py" and own.resolve() != file.resolve():
        raise InputError(f"python:{path}: the module {own} has that name too; rename yours")
    return as_player(function, game, f"python:{path}", folder.entered()), sorted({own, *others})


def as_player(
    function: Any, game: Game, name: str, around: Callable[[Any], Any] = lambda function: function
) -> LanePlayer:
    """By its parameters: `(view)` and `(view, mask)` are plain Python, `(view, mask, key)` JAX."""
    if is_pytree(function):
        return function
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not a function of a view") from error
    count = sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
    function = around(function)
    if count <= 1:
        return HostPolicy(function, game, name)
    if count == 2:
        return HostPolicy(lambda view: function(view, view.legal_action_mask), game, name)
    env = game.make()
    state = jax.eval_shape(env.init, key := jax.random.key(0))
    try:
        action = jax.eval_shape(
            lambda s: jnp.asarray(function(env.view(s), s.legal_action_mask, key)), state
        )
    except Exception as error:
        raise InputError(
            f"{name} takes (view, mask, key), so JAX must trace it; plain Python takes (view). "
            f"It raised {described(error)}"
        ) from error
    if action.shape or not jnp.issubdtype(action.dtype, jnp.integer):
        raise InputError(f"{name} returns {action.dtype}{list(action.shape)}, not an action")
    return Partial(function)
