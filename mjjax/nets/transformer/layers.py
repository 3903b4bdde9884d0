"""The layers that the parts share."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ...core.backend import Array
from ..kit import Maker, Module, as_float, silu, softmax, xp

if TYPE_CHECKING:
    from collections.abc import Sequence

_ROTARY_BASE = 10_000.0
_UNSEEN = -1e9  # finite, so that a row of padding has a finite gradient


class Entry(NamedTuple):
    """What attention needs of some tokens. Both are [..., heads, tokens, head width]."""

    keys: Array
    values: Array


def hiding(visible: Array) -> Array:
    """The bias that gives all other tokens a weight of exactly zero."""
    return as_float(~visible) * _UNSEEN


def rotate(x: Array, positions: Array) -> Array:
    """Rotary positions [..., tokens] for [..., heads, tokens, head width]."""
    half = x.shape[-1] // 2
    rates = _ROTARY_BASE ** (as_float(xp.arange(half)) / -half)
    angles = as_float(positions)[..., None, :, None] * rates
    cos, sin, low, high = xp.cos(angles), xp.sin(angles), x[..., :half], x[..., half:]
    return as_float(xp.concatenate([low * cos - high * sin, low * sin + high * cos], -1), x)


class SwiGLU(Module):
    """A pre-norm residual feed-forward layer."""

    def __init__(self, width: int, hidden: int, make: Maker) -> None:
        self.norm = make.norm(width)
        self.gate, self.up = make.linear(width, hidden), make.linear(width, hidden)
        self.down = make.linear(hidden, width)

    def __call__(self, x: Array) -> Array:
        normed = self.norm(x)
        return x + self.down(silu(self.gate(normed)) * self.up(normed))


class Encoder(Module):
    """Features to a token, through one hidden layer."""

    def __init__(self, features: int, hidden: int, width: int, make: Maker) -> None:
        self.hidden = make.linear(features, hidden, bias=True)
        self.output = make.linear(hidden, width, bias=True)

    def __call__(self, features: Array) -> Array:
        return self.output(silu(self.hidden(features)))


class Attention(Module):
    """Tokens of one width attend to tokens of another."""

    def __init__(self, width: int, source: int, inner: int, heads: int, make: Maker) -> None:
        self.heads, self.query = heads, make.linear(width, inner)
        self.key, self.value = make.linear(source, inner), make.linear(source, inner)
        self.output = make.linear(inner, width)

    def entry(self, source: Array, positions: Array = None) -> Entry:
        keys, values = self._by_head(self.key(source)), self._by_head(self.value(source))
        return Entry(keys if positions is None else rotate(keys, positions), values)

    def __call__(
        self, x: Array, entries: Sequence[Entry], bias: Array, positions: Array = None
    ) -> Array:
        """`bias` broadcasts to [..., heads, tokens, all the entries' tokens].

        An entry without the leading axes of `x` is shared by the whole batch.
        """
        queries = self._by_head(self.query(x))
        queries = queries if positions is None else rotate(queries, positions)
        queries = queries * queries.shape[-1] ** -0.5
        scores = xp.concatenate([queries @ entry.keys.swapaxes(-1, -2) for entry in entries], -1)
        weights, start = as_float(softmax(as_float(scores) + bias), queries), 0
        mixed: Array = 0
        for entry in entries:
            mixed = mixed + weights[..., start : start + entry.keys.shape[-2]] @ entry.values
            start += entry.keys.shape[-2]
        return self.output(mixed.swapaxes(-2, -3).reshape(*x.shape[:-1], -1))

    def _by_head(self, x: Array) -> Array:
        return x.reshape(*x.shape[:-1], self.heads, -1).swapaxes(-2, -3)


class Read(Module):
    """Residual cross-attention behind a gate for each channel, which starts shut."""

    def __init__(self, width: int, source: int, inner: int, heads: int, make: Maker) -> None:
        self.norm, self.gate = make.norm(width), make.param((width,))
        self.attention = Attention(width, source, inner, heads, make)

    def __call__(self, x: Array, entry: Entry, visible: Array, position: Array = None) -> Array:
        """`x` is [batch, tokens, width], `visible` [batch, source tokens], `position` [batch]."""
        bias, positions = (
            hiding(visible)[:, None, None],
            None if position is None else position[:, None],
        )
        return x + xp.tanh(self.gate[...]) * self.attention(self.norm(x), [entry], bias, positions)
