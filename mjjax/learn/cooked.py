"""kdens3's `cooked_single.npz`, read and written in pieces: the whole corpus is 9 GB unpacked."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..arena.rows import Rows
from ..core.files import write_npz
from ..core.symmetry import Renaming
from ..core.tiles import CELLS, KINDS
from ..mcr.actions import ACTIONS
from ..mcr.observe import LAYOUTS

_PIECE = 4096
_PLANE_BYTES = 36 // 8 + 1  # the first plane, and a little of the second


def write(path: Path, rows: Rows, observe: Callable[[Any], jax.Array]) -> None:
    """`observe` turns some rows' views into their planes."""
    count, observe = len(rows.action), jax.jit(observe)
    starts = range(0, count, _PIECE)

    def observed(start: int) -> np.ndarray:
        index = np.arange(start, start + _PIECE)  # a full piece, so that one compilation serves
        views = jax.tree.map(lambda leaf: leaf.take(index, 0, mode="clip"), rows.view)
        return np.asarray(observe(views))[: count - start]

    def masks(start: int) -> np.ndarray:
        return np.unpackbits(rows.mask[start : start + _PIECE], axis=1, count=ACTIONS).view(bool)

    columns = {"obs": map(observed, starts), "mask": map(masks, starts), "act": iter([rows.action])}
    write_npz(path, {name: (count, pieces) for name, pieces in columns.items()})


def read(stored: Any) -> Rows:
    """The rows of an open `.npz`, with their planes and masks as bits."""
    if set(stored) != {"obs", "mask", "act"}:
        raise ValueError("it is neither an mjjax training set nor a cooked_single.npz")
    action = stored["act"]
    if action.ndim != 1 or not len(action) or action.min() < 0 or action.max() >= ACTIONS:
        raise ValueError(f"`act` must list actions from 0 to {ACTIONS - 1}")
    bits, mask = (
        np.concatenate(list(_bits(stored, name, (len(action), *shape))))
        for name, shape in (("obs", LAYOUTS["kdens3"].shape), ("mask", (ACTIONS,)))
    )
    # The authors' mask misses some self-drawn wins; what was played was legal.
    mask[np.arange(len(action)), action // 8] |= (128 >> action % 8).astype(np.uint8)
    return Rows(bits, mask, action.astype(np.int16), np.zeros(len(action), np.int32))


def _bits(stored: Any, name: str, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    with stored.zip.open(f"{name}.npy") as member:
        np.lib.format.read_magic(member)
        found, fortran, dtype = np.lib.format.read_array_header_1_0(member)
        if found != shape or fortran or dtype.kind not in "biuf":
            raise ValueError(f"`{name}` must be numbers of shape {shape} in C order, not {found}")
        width = int(np.prod(shape[1:]))
        for start in range(0, shape[0], _PIECE):
            count = min(_PIECE, shape[0] - start)
            piece = np.frombuffer(member.read(count * width * dtype.itemsize), dtype)
            yield np.packbits(piece.reshape(count, width) != 0, axis=1)


def planes(bits: jax.Array) -> jax.Array:
    """A row's planes, int8[38, 4, 9]."""
    return jnp.unpackbits(bits).astype(jnp.int8).reshape(LAYOUTS["kdens3"].shape)


def rename_planes(bits: jax.Array, renaming: Renaming) -> jax.Array:
    cells = jnp.append(renaming.tile_sources, np.arange(KINDS, CELLS))
    return jnp.packbits(jnp.unpackbits(bits).reshape(-1, CELLS)[:, cells])


def own_tiles(bits: jax.Array) -> jax.Array:
    """The counts [34] of a row's hand and its own melds."""
    return planes(bits)[np.r_[2:6, 22:26]].sum(0).ravel()[:KINDS]


def last_games(rows: Rows, share: float) -> np.ndarray:
    """Marks about the last `share` of the rows, from where a game starts.

    Rows go by game and then by seat, so a game starts where the seat wind falls.
    """
    seat = np.unpackbits(rows.view[:, :_PLANE_BYTES], axis=1)[:, 27:31].argmax(1)
    starts = np.flatnonzero(np.diff(seat) < 0) + 1
    first = starts[np.abs(starts - (1 - share) * len(seat)).argmin()] if len(starts) else 0
    return np.arange(len(seat)) >= first
