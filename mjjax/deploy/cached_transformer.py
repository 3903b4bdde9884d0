"""The Transformer in an export, with a key/value cache for each seat that it plays."""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.backend import Array, map_tree
from ..hangzhou import history, requests, rules
from ..hangzhou.memory import event_count, public_events
from ..nets import kit
from ..nets.transformer.history import Recall
from ..nets.transformer.model import Transformer

if TYPE_CHECKING:
    from ..core.view import View

_kit: Any = kit  # in an export, numpy's or torch's


class _Cache:
    """It grows, so it cannot overflow."""

    def __init__(self) -> None:
        self.features = np.zeros((0, requests.EVENT_WIDTH), np.float32)  # the events so far
        self.encoder: Any = ()
        self.readers: Any = ()
        self.tokens, self.game_start = 0, 0
        self.decision: list[Array] = []  # the last one's token, until it is encoded
        self.request: Any = None  # the last one's


class CachedTransformer:
    game = "hangzhou"

    def __init__(self, header: dict[str, Any], weights: dict[str, Any]) -> None:
        config: Any = SimpleNamespace(**header["network"])
        self.config, self.model = config, Transformer(config, _kit.Maker())
        _kit.load(self.model, weights)
        self.needs_history = self.config.history or self.config.memory
        self._caches: dict[int, _Cache] = {}

    def __copy__(self) -> CachedTransformer:
        """The same weights, with no caches."""
        other = object.__new__(CachedTransformer)
        other.__dict__.update(self.__dict__, _caches={})
        return other

    def logits(self, view: View, shared: dict[str, Any]) -> Array:
        """[actions], before masking."""
        request, mask = requests.request_of(view, self.config.memory), rules.legal_mask(view)
        recall = self._catch_up(view, request) if self.config.history else None
        asked = [request, requests.kong_request(request)][: 1 + int(requests.is_compound(mask))]
        batch = map_tree(lambda *leaves: np.stack(leaves), *asked)
        logits = _kit.call(self.model, batch, recall).logits
        return requests.compose(logits[0], logits[1], mask) if len(asked) > 1 else logits[0]

    def took(self, view: View, action: int | None) -> None:
        """Notes the action that was taken on the view that `logits` last had for its seat."""
        cache = self._caches.get(int(view.seat))
        if cache and action is None:
            cache.decision = []
        elif cache and self.model.history is not None:
            given = cache.request.tiles[None], cache.request.asked[None], np.array([action])
            cache.decision = [_kit.call(self.model.history.decision_tokens, *given)]

    def _catch_up(self, view: View, request: requests.Request) -> Recall:
        assert self.model.history is not None
        told = public_events(view, np.arange(event_count(view)))
        features = requests.event_features(told, view.context.games, told.opening_hands[told.game])
        cache = self._caches.get(int(view.seat), _Cache())
        if not np.array_equal(features[: len(cache.features)], cache.features):
            cache = _Cache()  # it is another table
        self._caches[int(view.seat)], known = cache, len(cache.features)
        if known == len(features) and np.array_equal(request.asked, cache.request.asked):
            cache.decision = []  # it is the same question again
        tokens = list(cache.decision)
        if known < len(features):
            tokens.append(_kit.call(self.model.history.event_tokens, features[known:]))
        if tokens:
            self._encode(cache, np.concatenate(tokens))
        if (told.kind[known:] == history.START).any():
            cache.game_start = cache.tokens - int((told.game == told.game[-1]).sum())
        cache.features, cache.decision, cache.request = features, [], request
        numbers = (np.array([number]) for number in (0, cache.game_start, cache.tokens))
        return Recall(cache.readers, *numbers)

    def _encode(self, cache: _Cache, tokens: Array) -> None:
        positions = cache.tokens + np.arange(len(tokens))
        visible = np.arange(positions[-1] + 1) <= positions[:, None]
        entries = _kit.call(self.model.encode, tokens, positions, visible, cache.encoder)
        if cache.tokens:
            old = cache.encoder, cache.readers
            entries = map_tree(lambda *parts: np.concatenate(parts, -2), old, entries)
        (cache.encoder, cache.readers), cache.tokens = entries, cache.tokens + len(tokens)
