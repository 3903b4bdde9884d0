"""The ResNet's training step in torch, eager or compiled.

On a GPU it uses bfloat16 autocast, the channels-last format and the fused optimizer.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import jax
import numpy as np
import torch
from torch import nn

from ..core.devices import on_cpu
from ..core.errors import InputError
from ..core.trees import select
from ..deploy.torch_resnet import ResNet
from ..learn.dataset import Dataset, planes_of
from ..store.network import Network

_WARM_UP_STEPS = 3  # compilation, cuDNN's autotuning and CUDA graph capture


def has_device() -> bool:
    """Whether torch supports the platform that JAX is using."""
    return on_cpu() or torch.cuda.is_available()


def get_compile_mode() -> str:
    """The `mode` for `torch.compile`; "reduce-overhead" adds CUDA graphs."""
    return "default" if on_cpu() else "reduce-overhead"


@contextmanager
def prepare_cloning(
    network: Network, data: Dataset, batch_size: int, compile_mode: str | None
) -> Iterator[Callable[[int], None]]:
    """Yields a warmed-up `run_steps(step_count)`, which is eager if `compile_mode` is None."""
    try:
        run_steps = _make_run_steps(network, data, batch_size, compile_mode)
        run_steps(_WARM_UP_STEPS)
        yield run_steps
    except torch.OutOfMemoryError as error:
        raise InputError(
            f"torch ran out of GPU memory at batch size {batch_size:,}, beside the 75% that JAX "
            "preallocates by default; set XLA_PYTHON_CLIENT_PREALLOCATE=false"
        ) from error
    finally:
        torch.cuda.empty_cache()


def _make_run_steps(
    network: Network, data: Dataset, batch_size: int, compile_mode: str | None
) -> Callable[[int], None]:
    is_gpu, game = not on_cpu(), network.game
    device = "cuda" if is_gpu else "cpu"
    memory_format = torch.channels_last if is_gpu else torch.contiguous_format
    model = ResNet(vars(network.config), network.layout.scale, game.action_cells, game.action_kinds)
    for name, layer in list(model.named_modules()):
        if isinstance(layer, nn.Conv2d):
            layer.bias = None
            model.set_submodule(name, nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels)))
    model.to(device, memory_format=memory_format)
    optimizer = torch.optim.AdamW(model.parameters(), fused=is_gpu)
    torch.backends.cudnn.benchmark = True

    rows = select(data.rows, np.arange(batch_size) % len(data))
    observations = jax.jit(lambda views: planes_of(network.layout, views))(rows.view)
    is_legal = np.unpackbits(rows.mask, axis=1, count=len(game.action_kinds)) > 0
    planes, is_illegal, actions = (  # [batch, planes, 4, 9], [batch, actions], [batch]
        torch.tensor(array, device=device)
        for array in (np.asarray(observations, np.float32), ~is_legal, rows.action.astype(np.int64))
    )
    planes = planes.contiguous(memory_format=memory_format)
    forward = torch.compile(model, mode=compile_mode) if compile_mode else model

    def run_steps(step_count: int) -> None:
        for _ in range(step_count):
            if compile_mode:
                torch.compiler.cudagraph_mark_step_begin()
            optimizer.zero_grad()
            with torch.autocast(device, torch.bfloat16, enabled=is_gpu):
                logits = forward(planes).masked_fill(is_illegal, -torch.inf)
                loss = nn.functional.cross_entropy(logits, actions)
            loss.backward()
            optimizer.step()
        if is_gpu:
            torch.cuda.synchronize()

    return run_steps
