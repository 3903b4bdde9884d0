"""Weights as torch's state dicts, read and written. A ResNet's have kdens3's names."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.tiles import CELLS
from ..nets.catalogue import Config
from ..nets.resnet import ResNetConfig

Arrays = Mapping[str, np.ndarray]
_NORM_PARTS = {"scale": "weight", "bias": "bias", "mean": "running_mean", "var": "running_var"}
_HEAD = {"hidden": "foot.1", "logits": "foot.3"}


def _names(config: ResNetConfig) -> Iterator[tuple[str, list[str]]]:
    """Each of our arrays and their names for it: one, or in the body one for each block."""
    blocks = [f"body.{block}." for block in range(config.depth)]
    for ours, places, convolution, norm in (
        ("stem", ["stem"], "" if config.folded else ".0", ".1"),
        ("body/first", blocks, "c1", "b1"),
        ("body/second", blocks, "c2", "b2"),
    ):
        parts = {"conv/kernel": f"{convolution}.weight"}
        if config.folded:
            parts["conv/bias"] = f"{convolution}.bias"
        else:
            parts |= {f"norm/{part}": f"{norm}.{name}" for part, name in _NORM_PARTS.items()}
        for part, suffix in parts.items():
            yield f"{ours}/{part}", [place + suffix for place in places]
    for ours, theirs in _HEAD.items():
        yield f"{ours}/kernel", [f"{theirs}.weight"]
        yield f"{ours}/bias", [f"{theirs}.bias"]


def to_state_dict(config: Config, arrays: Arrays) -> dict[str, np.ndarray]:
    if not isinstance(config, ResNetConfig):
        return {
            re.sub("/(kernel|scale)$", "/weight", name).replace("/", "."): _flipped(name, array)
            for name, array in arrays.items()
        }
    state = {}
    for ours, theirs in _names(config):
        array = arrays[ours]
        if ours == "hidden/kernel" and config.head == "dense":  # torch flattens channels first
            array = array.reshape(CELLS, config.width, -1).swapaxes(0, 1).reshape(array.shape)
        for name, part in zip(theirs, array if ours.startswith("body") else [array], strict=True):
            state[name] = np.ascontiguousarray(
                part.transpose(3, 2, 0, 1) if part.ndim == 4 else part.T
            )
    return state


def from_state_dict(config: Config, state: Arrays) -> dict[str, np.ndarray]:
    if not isinstance(config, ResNetConfig):
        ends = {name: "/kernel" if array.ndim == 2 else "/scale" for name, array in state.items()}
        paths = {name: re.sub("/weight$", ends[name], name.replace(".", "/")) for name in state}
        return {paths[name]: _flipped(paths[name], array) for name, array in state.items()}
    expected = {name for _, theirs in _names(config) for name in theirs}
    found = {name for name in state if not name.endswith(("num_batches_tracked", "meta_blocks"))}
    if odd := sorted(expected ^ found):
        raise ValueError(f"{odd[0]!s:.60} is {'missing' if odd[0] in expected else 'unexpected'}")
    arrays = {}
    for ours, theirs in _names(config):
        parts = [
            state[n].transpose(2, 3, 1, 0) if state[n].ndim == 4 else state[n].T for n in theirs
        ]
        array = np.stack(parts) if ours.startswith("body") else parts[0]
        if ours == "hidden/kernel" and config.head == "dense":
            array = array.reshape(config.width, CELLS, -1).swapaxes(0, 1).reshape(array.shape)
        arrays[ours] = np.ascontiguousarray(array, np.float32)
    return arrays


def _flipped(name: str, array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array.T if name.endswith("/kernel") else array)


def config_of(state: Arrays) -> ResNetConfig:
    """The network that a kdens3 file holds. Its names tell whether BatchNorm is folded."""
    stem = state.get("stem.weight", state.get("stem.0.weight"))
    if stem is None or "foot.1.bias" not in state:
        raise ValueError("it is not an mjjax weights file, nor one of kdens3's")
    depth = sum(name.endswith(".c1.weight") for name in state)
    if np.ravel(state.get("meta_blocks", depth)).tolist() != [depth]:
        raise ValueError(f"it says that it has {state['meta_blocks']} blocks, but has {depth}")
    if stem.shape[1] != 38:
        raise ValueError(f"its stem reads {stem.shape[1]} planes, but the kdens3 layout has 38")
    hidden, folded = len(state["foot.1.bias"]), "stem.weight" in state
    return ResNetConfig(width=len(stem), depth=depth, hidden=hidden, folded=folded)


def read_state_dict(file: Path) -> dict[str, np.ndarray]:
    """From torch's zip or older format. Nothing in the file is ever run."""
    torch = import_torch()
    try:
        state = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # torch raises whatever its unpickler happens to
        raise ValueError(
            "it is damaged, or holds objects that only running it could make"
        ) from error
    if not isinstance(state, dict) or not all(map(torch.is_tensor, state.values())):
        raise ValueError("it is not a bare state dict")
    return {name: tensor.detach().float().numpy() for name, tensor in state.items()}


def import_torch() -> Any:
    try:
        import torch
    except ImportError as error:
        raise InputError("torch's files need torch: pip install 'mjjax[torch]'") from error
    return torch
