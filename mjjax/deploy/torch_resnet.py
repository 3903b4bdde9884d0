"""The folded ResNet as a torch module, whose state dict has kdens3's fused keys."""

from __future__ import annotations

from typing import Any

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.c1 = nn.Conv2d(width, width, 3, padding=1)
        self.c2 = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(x + self.c2(torch.relu(self.c1(x))))


class ResNet(nn.Module):
    """Planes [batch, planes, 4, 9] to logits [batch, actions], before masking."""

    scale: torch.Tensor
    cells: torch.Tensor
    kinds: torch.Tensor

    def __init__(self, config: dict[str, Any], scale: Any, cells: Any, kinds: Any) -> None:
        """`scale` is each plane's; `cells` and `kinds` are each action's."""
        super().__init__()
        width, hidden, self.dense = config["width"], config["hidden"], config["head"] == "dense"
        self.stem = nn.Conv2d(len(scale), width, 3, padding=1)
        self.body = nn.Sequential(*(Block(width) for _ in range(config["depth"])))
        self.foot = nn.Sequential(
            nn.Flatten() if self.dense else nn.Identity(),
            nn.Linear(width * (36 if self.dense else 1), hidden),
            nn.ReLU(),
            nn.Linear(hidden, len(kinds) if self.dense else int(max(kinds)) + 1),
        )
        self.register_buffer("scale", torch.tensor(scale)[:, None, None], persistent=False)
        self.register_buffer("cells", torch.tensor(cells).long(), persistent=False)
        self.register_buffer("kinds", torch.tensor(kinds).long(), persistent=False)

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        x = self.body(torch.relu(self.stem(planes * self.scale)))
        if self.dense:
            return self.foot(x)
        x = x.flatten(2).transpose(1, 2)  # [batch, 36, width]
        return self.foot(x + x.mean(1, keepdim=True))[:, self.cells, self.kinds]
