"""A Transformer's key/value caches of many seats' tables, extended at each decision.

Functions take a batch of views with the `seats` [batch] of their caches. A model without a history
has None for a cache.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..core.backend import Array, lookup, when
from ..core.trees import select
from ..core.view import View
from ..hangzhou import history, requests
from ..hangzhou.memory import event_count, public_events
from ..nets.inputs import Inputs
from ..nets.model import apply_model
from ..nets.output import ModelOutput
from ..nets.transformer.history import Recall
from ..nets.transformer.layers import Entry
from ..nets.transformer.model import Transformer

CHUNK = 8  # tokens encoded at a time; a seat is seldom told more between two decisions


def usual_tokens(games: int) -> int:
    """Room for a table of competent play, with a good margin."""
    return min(64 * games + 192, most_tokens(games))


def most_tokens(games: int) -> int:
    """Room for any table: a seat makes at most one decision for each event."""
    return 2 * history.MOST_EVENTS * games


class Cursor(NamedTuple):
    """How far a seat's history has been encoded."""

    tokens: jax.Array
    events: jax.Array
    game_start: jax.Array  # a token's number
    decided: jax.Array  # bool: whether `decision` is waiting to be encoded
    decision: jax.Array  # [history width]


class Span(NamedTuple):
    """Where a seat's tokens are stored: number n at `origin + n`, with a chunk to spare."""

    origin: Array
    limit: Array  # how many it may have
    # A branch reads its first `cut` tokens from `prefix + n` instead, where its reference put them.
    prefix: Array = None
    cut: Array = None


class Cache(NamedTuple):
    """Keys and values are [stored tokens, history width]. With more axes, XLA copies them all."""

    encoder: tuple[Entry, ...]
    readers: tuple[Entry, ...]
    cursor: Cursor  # [seats]
    span: Span  # [seats]
    numbers: jax.Array  # [capacity + a chunk] those of the tokens that a decision may read


def empty_cache(model: Any, seats: int, capacity: int, stored: int | None = None) -> Cache | None:
    """By default it stores `capacity` tokens for each seat."""
    if not isinstance(model, Transformer) or not model.config.history:
        return None
    width, room = model.config.history_width, capacity + CHUNK
    shapes = jax.eval_shape(
        lambda: model.encode(jnp.zeros((room, width)), jnp.arange(room), jnp.eye(room, dtype=bool))
    )
    encoder, readers = jax.tree.map(
        lambda like: jnp.zeros((stored or seats * room, width), like.dtype), shapes
    )
    zero = jnp.zeros(seats, jnp.int32)
    cursor = Cursor(zero, zero, zero, jnp.zeros(seats, bool), jnp.zeros((seats, width)))
    span = Span(room * jnp.arange(seats), zero + capacity)
    return Cache(encoder, readers, cursor, span, jnp.arange(room))


def consult(
    model: Any,
    cache: Cache | None,
    seats: jax.Array,
    seen: Inputs,
    masks: jax.Array,
    fresh: jax.Array,
) -> tuple[ModelOutput, Cache | None]:
    """The cache comes back with all before these decisions. `fresh` marks a seat's first."""
    recall = None
    if cache:
        cache = _catch_up(model, cache, seats, seen.views, fresh)
        at, entries = select(cache.cursor, seats), _read(cache, cache.readers, seats)
        recall = Recall(_by_head(model, entries), 0 * at.tokens, at.game_start, at.tokens)
    return apply_model(model, seen.of(model), masks, recall), cache


def overflowed(cache: Cache | None, seats: jax.Array) -> Array:
    return cache.cursor.tokens[seats] > cache.span.limit[seats] if cache else np.False_


def took(
    model: Any, cache: Cache | None, seats: jax.Array, views: View, actions: jax.Array
) -> Cache | None:
    """Notes the actions that were taken on the views that `consult` last had."""
    if not cache:
        return None
    request = Inputs(views).of(model)  # only its cheap parts are used, and so computed
    tokens = model.history.decision_tokens(request.tiles, request.asked, actions)
    cursor = cache.cursor._replace(
        decided=cache.cursor.decided.at[seats].set(True),
        decision=cache.cursor.decision.at[seats].set(tokens),
    )
    return cache._replace(cursor=cursor)


def _read(cache: Cache, stores: tuple[Entry, ...], seats: jax.Array) -> tuple[Entry, ...]:
    """Each seat's tokens, [batch, capacity + a chunk, history width]."""

    def of_seat(store: jax.Array, span: Span) -> jax.Array:
        stretch = partial(jax.lax.dynamic_slice_in_dim, store, slice_size=len(cache.numbers))
        if span.prefix is None:
            return stretch(span.origin)
        shared = (cache.numbers < span.cut)[:, None]
        return jnp.where(shared, stretch(span.prefix), stretch(span.origin))

    spans = select(cache.span, seats)
    return jax.tree.map(lambda store: jax.vmap(partial(of_seat, store))(spans), stores)


def _catch_up(
    model: Transformer, cache: Cache, seats: jax.Array, views: View, fresh: jax.Array
) -> Cache:
    """Encodes each seat's last decision and the events since."""
    blank, spans = jax.tree.map(jnp.zeros_like, select(cache.cursor, 0)), select(cache.span, seats)
    cursors = jax.vmap(when, (0, None, 0))(fresh, blank, select(cache.cursor, seats))

    def encode_chunk(_: jax.Array, carry: Any) -> Any:
        stores, past, cursors = carry
        entries, following = jax.vmap(partial(_next_chunk, model))(
            _by_head(model, past), cursors, views
        )
        # Past its limit a chunk is dropped, and `overflowed` says so.
        places = jnp.where(cursors.tokens <= spans.limit, spans.origin + cursors.tokens, 2**30)
        stores = jax.tree.map(partial(_write, [places]), stores, entries)
        own = [jnp.arange(len(seats)), cursors.tokens]
        return stores, jax.tree.map(partial(_write, own), past, entries[0]), following

    # The loop reads its own copy of the batch's past, so that it only ever writes to the cache.
    chunks = -(-(jax.vmap(event_count)(views) - cursors.events + cursors.decided).max() // CHUNK)
    carry = (cache.encoder, cache.readers), _read(cache, cache.encoder, seats), cursors
    (encoder, readers), _, cursors = jax.lax.fori_loop(0, chunks, encode_chunk, carry)
    cursor = jax.tree.map(lambda old, new: old.at[seats].set(new), cache.cursor, cursors)
    return cache._replace(encoder=encoder, readers=readers, cursor=cursor)


def _by_head(model: Transformer, stored: Any) -> Any:
    heads = model.config.history_heads
    return jax.tree.map(
        lambda leaf: leaf.reshape(*leaf.shape[:2], heads, -1).swapaxes(1, 2), stored
    )


def _write(index: list[jax.Array], store: jax.Array, chunks: jax.Array) -> jax.Array:
    """Puts each chunk at its index into all of the store's axes but the last."""
    flat, axes = chunks.swapaxes(1, 2).reshape(len(chunks), CHUNK, -1), tuple(range(len(index)))
    numbers = jax.lax.ScatterDimensionNumbers((1, 2), axes[:-1], axes)
    return jax.lax.scatter(store, jnp.stack(index, 1), flat, numbers, mode="drop")


def _next_chunk(
    model: Transformer, past: tuple[Entry, ...], cursor: Cursor, view: View
) -> tuple[Any, Cursor]:
    """One seat's next entries. Those beyond its news are rubbish that nothing can see."""
    assert model.history is not None
    place, room = np.arange(CHUNK), past[0].keys.shape[-2]
    with jax.named_scope("features"):
        chunk = public_events(view, cursor.events + place - cursor.decided)
        hands = lookup(chunk.opening_hands, chunk.game)
        features = requests.event_features(chunk, view.context.games, hands)
    is_event = (chunk.kind != history.NO_EVENT) & (place >= cursor.decided)
    tokens = jnp.where(is_event[:, None], model.history.event_tokens(features), cursor.decision)
    earlier = jnp.broadcast_to(np.arange(room) < cursor.tokens, (CHUNK, room))
    visible = jnp.concatenate([earlier, place[:, None] >= place], 1)
    positions, count = cursor.tokens + place, is_event.sum(dtype=jnp.int32)
    starts = jnp.where(is_event & (chunk.kind == history.START), positions, cursor.game_start)
    following = cursor._replace(
        tokens=cursor.tokens + count + cursor.decided,
        events=cursor.events + count,
        game_start=starts.max(),
        decided=jnp.bool_(False),
    )
    return model.encode(tokens, positions, visible, past), following
