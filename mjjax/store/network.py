"""A network's weights with what is needed to use them: made, saved, loaded and folded."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx

from ..core.errors import InputError
from ..core.files import open_npz, reading, replacing
from ..core.game import Game
from ..core.layout import Layout
from ..games import game_named
from ..nets.catalogue import PRESETS, Config, build, build_value_head, config_from
from ..nets.resnet import NORM_EPSILON, ResNetConfig
from .weights_file import FILE_NAME, FORMAT, VALUE_HEAD, VALUE_HEAD_VERSION, VERSION, read_weights

LARGEST_FILE = 8 << 30  # bytes unpacked: two billion weights


@dataclasses.dataclass(frozen=True)
class Network:
    game: Game
    config: Config
    arrays: Mapping[str, np.ndarray]  # float32, by path in the module, such as "stem/conv/kernel"
    training: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # how it was made

    @classmethod
    def new(cls, game: Game, config: Config, seed: int = 0) -> "Network":
        return cls(game, config, arrays_of(nnx.state(build(game, config, seed, None, jnp.float32))))

    @classmethod
    def preset(cls, name: str, seed: int = 0) -> "Network":
        if name not in PRESETS:
            raise InputError(f"there is no preset {name!r}; there are {', '.join(PRESETS)}")
        game, config = PRESETS[name]
        return cls.new(game_named(game), config, seed)

    @classmethod
    def load(cls, path: Path) -> "Network":
        """From a weights file of ours, or its folder. `load_networks` reads any kind."""
        file = path / FILE_NAME if path.is_dir() else path
        with reading(file, "weights"):
            open_npz(file, LARGEST_FILE).close()
            header, arrays = read_weights(str(file))
            config = config_from(header["network"])
            return cls(game_named(header["game"]), config, arrays, header["training"]).checked()

    def checked(self) -> "Network":
        """Itself, if its arrays fit its config and are finite."""
        self._empty_module(None, jnp.float32)
        if not all(np.isfinite(array).all() for array in self.arrays.values()):
            raise ValueError("some weights are not finite")
        return self

    @property
    def header(self) -> dict[str, Any]:
        network = dataclasses.asdict(self.config)
        return {"game": self.game.name, "network": network, "training": dict(self.training)}

    def save(self, file: Path, dtype: type = np.float32) -> None:
        version = VALUE_HEAD_VERSION if self.has_value_head else VERSION
        header = {"format": FORMAT, "version": version, **self.header}
        arrays: dict[str, Any] = {name: array.astype(dtype) for name, array in self.arrays.items()}
        with replacing(file) as scratch, scratch.open("wb") as stream:
            np.savez(stream, header=json.dumps(header), **arrays)

    def module(self, axis: str | None = None, dtype: Any = jnp.float32) -> Any:
        """The Flax module, holding these weights."""
        graph, state = self._empty_module(axis, dtype)
        for path, variable in nnx.to_flat_state(state):
            variable.set_value(jnp.asarray(self.arrays[_name(path)]))
        return nnx.merge(graph, state)

    def _empty_module(self, axis: str | None, dtype: Any) -> tuple[nnx.GraphDef, nnx.State]:
        def build_model() -> Any:
            model = build(self.game, self.config, 0, axis, dtype)
            if self.has_value_head:
                model.value_head = build_value_head(self.config, 0)
            return model

        graph, state = nnx.split(nnx.eval_shape(build_model))
        wanted = {_name(path): variable.shape for path, variable in nnx.to_flat_state(state)}
        found = {name: array.shape for name, array in self.arrays.items()}
        for name in {**wanted, **found}:
            if wanted.get(name) != found.get(name):
                raise ValueError(
                    f"the arrays do not fit a network that reads {self.game.name}'s "
                    f"{self.config.layout} layout: {name} is {found.get(name)}, "
                    f"not {wanted.get(name)}"
                )
        return graph, state

    def folded(self) -> "Network":
        """The same function with each BatchNorm folded into its convolution."""
        if not isinstance(self.config, ResNetConfig) or self.config.folded:
            return self
        arrays = {name: array for name, array in self.arrays.items() if "/norm/" not in name}
        for layer in (n.removesuffix("/norm/mean") for n in self.arrays if n.endswith("/mean")):
            scale, bias, mean, variance = (
                self.arrays[f"{layer}/norm/{part}"] for part in ("scale", "bias", "mean", "var")
            )
            gain = scale / np.sqrt(variance + NORM_EPSILON)  # [..., outputs]
            arrays[f"{layer}/conv/kernel"] = (
                arrays[f"{layer}/conv/kernel"] * gain[..., None, None, None, :]
            )
            arrays[f"{layer}/conv/bias"] = bias - gain * mean
        config = dataclasses.replace(self.config, folded=True)
        return dataclasses.replace(self, config=config, arrays=arrays)

    @property
    def has_value_head(self) -> bool:
        return any(name.startswith(VALUE_HEAD) for name in self.arrays)

    def with_value_head(self, seed: int) -> "Network":
        """The same policy with a new value head, unless it already estimates values."""
        head = None if self.has_value_head else build_value_head(self.config, seed)
        if head is None:
            return self
        added = {VALUE_HEAD + name: array for name, array in arrays_of(nnx.state(head)).items()}
        return dataclasses.replace(self, arrays={**self.arrays, **added})

    def for_play(self) -> "Network":
        """The policy alone: BatchNorm folded, and without an added value head."""
        arrays = {name: a for name, a in self.arrays.items() if not name.startswith(VALUE_HEAD)}
        return dataclasses.replace(self, arrays=arrays).folded()

    @property
    def layout(self) -> Layout:
        return self.game.layout(self.config.layout)

    @property
    def parameters(self) -> int:
        """The number of trained values; BatchNorm's running statistics are not among them."""
        return sum(a.size for n, a in self.arrays.items() if not n.endswith(("/mean", "/var")))

    @property
    def is_large(self) -> bool:
        """Whether trainers give it a lower rate, and save memory for it."""
        return self.parameters >= 1_000_000

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for name, array in sorted(self.arrays.items()):
            digest.update(name.encode() + array.tobytes())
        return digest.hexdigest()


def arrays_of(state: nnx.State) -> dict[str, np.ndarray]:
    return {_name(path): np.asarray(variable[...]) for path, variable in nnx.to_flat_state(state)}


def _name(path: tuple[Any, ...]) -> str:
    return "/".join(map(str, path))
