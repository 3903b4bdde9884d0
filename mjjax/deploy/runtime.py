"""An exported policy on numpy alone."""

from __future__ import annotations

import copy
import os
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.backend import map_tree
from ..nets.ensemble import mean_softmax
from ..store.weights_file import VALUE_HEAD, read_manifest, read_weights
from .numpy_resnet import NumpyResNet

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from ..core.backend import Array
    from ..core.view import View

# By layout: the module in `nets` and the class of each stateless network written with the kit.
_MODEL_CLASSES = {"choices": ("scorer", "Scorer"), "suits": ("suit_net", "SuitNet")}


def game_module(game: str, name: str) -> Any:
    """Only the game in use is imported, which a restarted bot pays for on every turn."""
    if game not in ("mcr", "hangzhou"):
        raise ValueError(f"there is no game {game!r}")
    return import_module(f"..{game}.{name}", __package__)


class Reader:
    """A network without a memory, as a member of an agent. `call` runs its `model` on a batch."""

    needs_history = False

    def __init__(self, header: dict[str, Any], model: Any, call: Callable[..., Array]) -> None:
        self.game, self.model, self.forward = header["game"], model, partial(call, model)
        self.layout = _layout(header)

    def logits(self, view: View, shared: dict[str, Any]) -> Array:
        """`shared` keeps a view's observation for the other members."""
        if self.layout.name not in shared:
            shared[self.layout.name] = map_tree(lambda x: x[None], self.layout.observe(view))
        return self.forward(shared[self.layout.name])[0]

    def took(self, view: View, action: int | None) -> None:
        """It remembers nothing."""


def _layout(header: dict[str, Any]) -> Any:
    return game_module(header["game"], "observe").LAYOUTS[header["network"]["layout"]]


def resnet_shape(header: dict[str, Any]) -> tuple[Any, ...]:
    """Its config, each plane's scale, and each action's cell and kind."""
    cells = game_module(header["game"], "observe").ACTION_CELLS
    kinds = game_module(header["game"], "actions").ACTION_KINDS
    return header["network"], _layout(header).scale, cells, kinds


class Agent:
    """Turns a seat's view into an action, with an export's folder or some of its weights files."""

    def __init__(self, source: str | os.PathLike[str] | Sequence[str]) -> None:
        if isinstance(source, (str, os.PathLike)):
            members = read_manifest(str(source))["members"]
            source = [os.path.join(str(source), member["file"]) for member in members]
        self.members = [self.load(file) for file in source]
        self.rules = game_module(self.members[0].game, "rules").RULES
        # What a table's first context needs, for the views to serve this agent.
        self.context = {}
        if any(member.needs_history for member in self.members):
            self.context["history"] = game_module("hangzhou", "history").empty_history()

    def load(self, file: str) -> Any:
        header, weights = self.read(file)
        layout = header["network"]["layout"]
        if layout != "tokens" and layout not in _MODEL_CLASSES:
            return self.load_resnet(header, weights)
        if __package__ == "mjjax.deploy":  # whose kit is Flax's
            raise ValueError("this network's export runs from its own mjjax_runtime")
        if layout == "tokens":
            module = import_module(".cached_transformer", __package__)
            return module.CachedTransformer(header, weights)
        module_name, class_name = _MODEL_CLASSES[layout]
        kit, module = (import_module(f"..nets.{n}", __package__) for n in ("kit", module_name))
        model = getattr(module, class_name)(SimpleNamespace(**header["network"]), kit.Maker())
        kit.load(model, weights)
        return Reader(header, model, lambda *arguments: kit.call(*arguments).logits)

    def read(self, file: str) -> tuple[dict[str, Any], dict[str, Any]]:
        header, weights = read_weights(file)
        return header, {n: array for n, array in weights.items() if not n.startswith(VALUE_HEAD)}

    def load_resnet(self, header: dict[str, Any], weights: dict[str, Any]) -> Reader:
        return Reader(header, NumpyResNet(weights, *resnet_shape(header)), NumpyResNet.__call__)

    def copy(self) -> Agent:
        """An agent with the same weights and caches of its own, for another table."""
        other = copy.copy(self)
        other.members = [copy.copy(member) for member in self.members]
        return other

    def act(self, view: View, allowed: Array = True) -> int:
        """The legal action with the highest mean probability. The view's arrays are numpy's."""
        mask = self.rules.legal_mask(view, self.rules.fan(view)) & allowed
        if mask.sum() == 1:
            return int(mask.argmax())
        action = int(mean_softmax(self.logits(view), mask).argmax())
        self.took(view, action)
        return action

    def logits(self, view: View) -> Array:
        """[members, actions], before masking."""
        shared: dict[str, Any] = {}
        return np.stack([member.logits(view, shared) for member in self.members])

    def took(self, view: View, action: int | None) -> None:
        """Says which action followed `logits`, if any, for a network that remembers them."""
        for member in self.members:
            member.took(view, action)
