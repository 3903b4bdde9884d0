"""What networks read of a batch of views."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax

from ..core.layout import Layout
from ..hangzhou.requests import request_of
from .transformer.model import Transformer


def observed(layout: Layout, views: Any) -> Any:
    return jax.vmap(layout.observe)(views)


class Inputs:
    """Makes each kind of input once for all its readers, since XLA does not share loops."""

    def __init__(self, views: Any, observe: Callable[[Layout, Any], Any] = observed) -> None:
        self.views, self._observe, self._made = views, observe, dict[Any, Any]()

    def of(self, model: Any) -> Any:
        """A Transformer's requests, or another network's observations."""
        if isinstance(model, Transformer):
            kind: Any = model.config.memory
            make: Any = jax.vmap(partial(request_of, with_memory=kind))
        else:
            kind, make = model.layout.name, partial(self._observe, model.layout)
        if kind not in self._made:
            with jax.named_scope("features"):  # for profiles
                self._made[kind] = make(self.views)
        return self._made[kind]
