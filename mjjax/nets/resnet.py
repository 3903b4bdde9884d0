"""The residual network of kdens3, on the suit-by-rank board, at any width and depth."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import jax
import jax.numpy as jnp
from flax import nnx

from ..core.backend import settled
from ..core.errors import InputError
from ..core.game import Game
from ..core.layout import Layout
from ..core.tiles import CELLS, RANKS
from .convolution import axes, convolve, pointwise
from .output import ModelOutput

NORM_EPSILON = 1e-5
_MOST_UNROLLED = 2  # blocks; more would take longer to compile than a loop wastes
# torch's default, for which kdens3's learning rate was chosen.
_initial = nnx.initializers.variance_scaling(1 / 3, "fan_in", "uniform")


@dataclasses.dataclass(frozen=True)
class ResNetConfig:
    layout: str = "kdens3"
    width: int = 128
    depth: int = 40
    head: Literal["dense", "cells"] = "dense"
    """`dense` is kdens3's. `cells` scores each action from its own tile's cell, with weights that
    all tiles share, so it learns from far fewer games."""
    hidden: int = 512
    folded: bool = False
    """Whether BatchNorm has been folded into the convolutions, as it is in an export."""


def _applied(product: Callable[..., jax.Array], layer: Any, x: jax.Array) -> jax.Array:
    """What a Flax layer makes of boards in the order of `axes`."""
    x = product(*layer.promote_dtype((x, layer.kernel[...]), dtype=layer.dtype))
    if layer.bias is None:
        return x
    return x + layer.bias[...].astype(x.dtype).reshape([-1 if a == "C" else 1 for a in axes()])


def _cell_mean(x: jax.Array) -> jax.Array:
    return x.mean((axes().index("H"), axes().index("W")), jnp.float32, keepdims=True)


class Layer(nnx.Module):
    """A 3 x 3 convolution and its BatchNorm, which folding replaces with a bias."""

    def __init__(
        self, inputs: int, config: ResNetConfig, axis: str | None, dtype: Any, rngs: nnx.Rngs
    ) -> None:
        self.conv = nnx.Conv(
            inputs,
            config.width,
            (3, 3),
            use_bias=config.folded,
            kernel_init=_initial,
            dtype=dtype,
            rngs=rngs,
        )
        self.norm = nnx.data(
            None
            if config.folded
            else nnx.BatchNorm(
                config.width,
                axis=axes().index("C"),
                momentum=0.9,
                epsilon=NORM_EPSILON,
                axis_name=axis,
                dtype=dtype,
                rngs=rngs,
            )
        )

    def __call__(self, x: jax.Array, training: bool) -> jax.Array:
        x = _applied(convolve, self.conv, x)
        return x if self.norm is None else self.norm(x, use_running_average=not training)


class Block(nnx.Module):
    def __init__(self, config: ResNetConfig, axis: str | None, dtype: Any, rngs: nnx.Rngs) -> None:
        self.first = Layer(config.width, config, axis, dtype, rngs)
        self.second = Layer(config.width, config, axis, dtype, rngs)

    def __call__(self, x: jax.Array, training: bool) -> jax.Array:
        return nnx.relu(x + self.second(nnx.relu(self.first(x, training)), training))


class ResNet(nnx.Module):
    """Planes int8[batch, planes, 4, 9] to a `ModelOutput`.

    `axis` names the mapped axis over which BatchNorm averages in training, and `dtype` is the
    activations'.
    """

    def __init__(
        self,
        game: Game,
        config: ResNetConfig,
        *,
        rngs: nnx.Rngs,
        axis: str | None = None,
        dtype: Any = jnp.float32,
    ) -> None:
        self.game, self.config = game, config
        if game.layout(config.layout).scale is None:
            raise InputError(
                f"a ResNet reads planes, which {game.name}'s {config.layout} layout is not"
            )
        self.stem = Layer(len(game.layout(config.layout).scale), config, axis, dtype, rngs)
        # The blocks' weights are stacked, so that any depth compiles as one block.
        keys = jax.random.split(rngs.params(), config.depth)
        self.body = nnx.vmap(lambda key: Block(config, axis, dtype, nnx.Rngs(key)))(keys)
        dense, kinds = config.head == "dense", game.action_kinds
        linear = partial(nnx.Linear, kernel_init=_initial, rngs=rngs)
        self.hidden = linear(config.width * (CELLS if dense else 1), config.hidden, dtype=dtype)
        # Without a dtype it follows its weights, so the logits are float32.
        self.logits = linear(config.hidden, len(kinds) if dense else int(kinds.max()) + 1)

    @property
    def layout(self) -> Layout:
        return self.game.layout(self.config.layout)

    def __call__(self, planes: jax.Array, training: bool = False) -> ModelOutput:
        boards, value_head = self.trunk(planes, training), getattr(self, "value_head", None)
        return ModelOutput(self.head(boards), value_head and value_head(self.summary(boards)))

    def trunk(self, planes: jax.Array, training: bool = False) -> jax.Array:
        """Boards of `width` channels, in the order of `axes`."""
        x = jnp.einsum(f"NCHW->{axes()}", settled(planes) * self.layout.scale[:, None, None])
        x = nnx.relu(self.stem(x, training))
        scan = nnx.scan(out_axes=nnx.Carry, unroll=self.config.depth <= _MOST_UNROLLED)
        return scan(lambda x, block: block(x, training))(x, self.body)

    def summary(self, x: jax.Array) -> jax.Array:
        """float32[batch, width], from the trunk's boards."""
        return jnp.einsum(f"{axes()}->NC", _cell_mean(x))

    def head(self, x: jax.Array) -> jax.Array:
        if self.config.head == "dense":
            x = jnp.einsum(f"{axes()}->NHWC", x)
            return self.logits(nnx.relu(self.hidden(x.reshape(len(x), -1))))
        x = nnx.relu(_applied(pointwise, self.hidden, x + _cell_mean(x).astype(x.dtype)))
        by_cell = jnp.einsum(f"{axes()}->HWCN", _applied(pointwise, self.logits, x))
        return by_cell[*divmod(self.game.action_cells, RANKS), self.game.action_kinds].T


PRESETS = {
    "kdens3": ("mcr", ResNetConfig()),
    "mcr-small": ("mcr", ResNetConfig("tactical", width=32, depth=2, head="cells", hidden=64)),
    "hangzhou-resnet": ("hangzhou", ResNetConfig("tactical", 32, 2, "cells", 64)),
}
