"""Loads a torch export."""

from __future__ import annotations

import os
from typing import Any

import torch

from ..store.weights_file import read_manifest
from . import torch_kit
from .runtime import Agent, Reader, resnet_shape
from .torch_resnet import ResNet


def load_models(folder: str) -> list[torch.nn.Module]:
    """An export's networks, in float32."""
    return [member.model for member in TorchAgent(folder).members]


class TorchAgent(Agent):
    """An `Agent` whose networks run in torch, on its default device."""

    def read(self, file: str) -> tuple[dict[str, Any], dict[str, Any]]:
        folder, name = os.path.split(file)
        (header,) = (each for each in read_manifest(folder)["members"] if each["file"] == name)
        return header, torch.load(file, weights_only=True)

    def load_resnet(self, header: dict[str, Any], weights: dict[str, Any]) -> Reader:
        model = ResNet(*resnet_shape(header))
        torch_kit.load(model, weights)
        return Reader(header, model, torch_kit.call)
