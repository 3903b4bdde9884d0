"""What the pages say beside a picture, as JSON: moves, a policy's opinion, and a game's result."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ..core import moves
from ..core.game import Game
from ..core.tiles import unpack
from ..core.turns import NOBODY, Outcome, Rules, Table
from ..core.view import View, is_answering
from . import faces
from .dialects import DIALECTS

_VERBS = ("Pass", "Win", "Discard", "Chow", "Pung", "Kong", "Concealed kong", "Add to a pung")


def move(game: Game, rules: Rules, view: View, action: int) -> dict[str, Any]:
    """An action's verb, and the faces that it is about."""
    kind, ids = int(game.action_kinds[action]), DIALECTS[game.name].faces
    tile = int(rules.action_tile(np.int32(action), view.tile))
    tiles = {moves.PASS: [], moves.WIN: [view.tile], moves.CHOW: [tile - 1, tile, tile + 1]}
    verb = "Decline the win" if kind == moves.PASS and not is_answering(view) else _VERBS[kind]
    return {
        "action": action,
        "verb": verb,
        "tiles": [ids[each] for each in tiles.get(kind, [tile])],
    }


def opinion(
    game: Game, rules: Rules, view: View, mask: np.ndarray, probabilities: np.ndarray
) -> list[dict[str, Any]]:
    """Each legal action, likeliest first, with where it leaves the hand."""
    dialect = DIALECTS[game.name]
    found = jax.device_get(dialect.prospects(game.annals.forget(view)))
    options = []
    for action in np.flatnonzero(mask).tolist():
        option = move(game, rules, view, action) | {"p": round(float(probabilities[action]), 3)}
        rows = np.flatnonzero(found.action == action)
        if len(rows) and action != moves.WIN:
            row = rows[np.lexsort((-found.copies[rows], found.steps[rows]))[0]]
            option |= {
                "steps": int(found.steps[row]),
                "copies": int(found.copies[row]),
                "route": dialect.routes[found.route[row]],
                "improving": [
                    dialect.faces[t] for t in np.flatnonzero(unpack(found.improving[row]))
                ],
            }
        options.append(option)
    return sorted(options, key=lambda o: (-o["p"], o.get("steps", -1), -o.get("copies", 0)))


def result(
    game: Game,
    before: Table,
    ended: Table,
    outcome: Outcome,
    scores: Sequence[int],
    names: Sequence[str],
) -> dict[str, Any]:
    """Of a game that ended by the rules. `before` is its last decision's table."""
    headline, fans = "Nobody wins", []
    if outcome.winner != NOBODY:
        dialect = DIALECTS[game.name]
        how = "self-drawn" if outcome.source == outcome.winner else f"from {names[outcome.source]}"
        tile = faces.name_of(dialect.faces[before.tile])
        headline = f"{names[outcome.winner]} wins with {outcome.fan} fan: {tile}, {how}"
        fans = dialect.breakdown(before, ended, outcome)
    lines: list[tuple[str, ...]] = [*scored(names, scores)]
    if getattr(context := ended.context, "games", 1) > 1:
        so_far = "in all" if context.game + 1 == context.games else "so far"
        totals = (context.scores + np.asarray(scores, int)).tolist()
        lines = [(name, f"{total:+} {so_far}", own) for (name, own), total in zip(lines, totals)]
    return {"headline": headline, "fans": fans, "scores": lines}


def scored(names: Sequence[str], scores: Sequence[int]) -> list[tuple[str, str]]:
    return [(name, f"{int(score):+}") for name, score in zip(names, scores, strict=True)]
