"""Where rollouts keep their caches, so that a branch reads its reference's tokens in place.

The store has an area for each seat of each reference table, then a short one for each seat of each
lane. A reference never changes the tokens before a root, so its branches can run beside it.
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from ...arena.caches import CHUNK, Cache, Cursor, Span, most_tokens
from ...core.tiles import SEATS
from ...core.trees import put, select
from ...core.turns import ALL_SEATS

WINDOW = 2  # a branch plays its root's game, and the next for its score


@dataclasses.dataclass(frozen=True)
class Prefixes:
    lanes: int
    references: int  # zero if nothing branches
    tokens: int  # that a seat's table may have

    @property
    def own(self) -> int:
        """The tokens that a lane stores for a seat."""
        return min(self.tokens, most_tokens(WINDOW)) if self.references else self.tokens

    @property
    def stored(self) -> int:
        # The last seat reads a whole table's length from its origin, hence one area to spare.
        areas = SEATS * self.references + 1
        return areas * (self.tokens + CHUNK) + SEATS * self.lanes * (self.own + CHUNK)

    def add_prefixes(self, tree: Any) -> Any:
        """Lets the tree's caches read a prefix from elsewhere in their store."""
        if not self.references:
            return tree
        headers = [
            own._replace(
                span=own.span._replace(prefix=0 * own.span.origin, cut=0 * own.span.origin)
            )
            for own in get_headers(tree)
        ]
        return with_headers(tree, headers)

    def assign_areas(
        self,
        headers: list[Cache],
        lanes: jax.Array,
        tables: jax.Array,
        is_table: jax.Array,
        cursors: list[Cursor],
    ) -> list[Cache]:
        """The `headers` after `lanes` have started jobs, from the `cursors` of their roots."""
        if not self.references:
            return headers
        table_size, is_table = self.tokens + CHUNK, is_table[:, None]
        prefix, seats = table_size * _get_seats(tables), _get_seats(lanes)
        area = table_size * SEATS * self.references + (self.own + CHUNK) * seats

        def assign_area(header: Cache, cursor: Cursor) -> Cache:
            cut = cursor.tokens
            limit = jnp.where(is_table, self.tokens, jnp.minimum(cut + self.own, self.tokens))
            span = Span(jnp.where(is_table, prefix, area - cut), limit, prefix, cut)
            return header._replace(
                cursor=put(header.cursor, seats, cursor), span=put(header.span, seats, span)
            )

        return list(map(assign_area, headers, cursors))


def get_cursors(tree: Any, lanes: jax.Array) -> list[Cursor]:
    """Each cache's cursors [lanes, 4 seats]."""
    return [select(header.cursor, _get_seats(lanes)) for header in get_headers(tree)]


def get_headers(tree: Any) -> list[Cache]:
    """The tree's caches without their keys and values."""
    caches = filter(_is_cache, jax.tree.leaves(tree, is_leaf=_is_cache))
    return [cache._replace(encoder=(), readers=()) for cache in caches]


def with_headers(tree: Any, headers: list[Cache]) -> Any:
    remaining = iter(headers)

    def replace_header(node: Any) -> Any:
        if not _is_cache(node):
            return node
        return next(remaining)._replace(encoder=node.encoder, readers=node.readers)

    return jax.tree.map(replace_header, tree, is_leaf=_is_cache)


def _get_seats(lanes: jax.Array) -> jax.Array:
    return SEATS * lanes[:, None] + ALL_SEATS


def _is_cache(node: Any) -> bool:
    return isinstance(node, Cache)
