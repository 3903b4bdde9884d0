"""A model without its weights, so that weights are a flat dictionary with their stored names."""

import dataclasses
from typing import Any

import jax
from flax import nnx

from ...nets.transformer.config import TransformerConfig
from ...store.network import Network

Params = dict[str, Any]  # as `Network.arrays`


@dataclasses.dataclass(frozen=True)
class Architecture:
    graph: nnx.GraphDef
    structure: Any  # of its `nnx.State`
    names: tuple[str, ...]  # of that structure's leaves
    is_sequence_model: bool  # whether it trains on packs of whole tables instead of on rows

    @classmethod
    def from_network(cls, network: Network, dtype: Any) -> "Architecture":
        graph, state = nnx.split(network.module(dtype=dtype))
        leaves, structure = jax.tree.flatten_with_path(state)
        names = (jax.tree_util.keystr(path[:-1], simple=True, separator="/") for path, _ in leaves)
        return cls(graph, structure, tuple(names), isinstance(network.config, TransformerConfig))

    def build_model(self, params: Params) -> Any:
        return nnx.merge(self.graph, self.structure.unflatten(params[name] for name in self.names))
