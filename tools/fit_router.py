"""Fits `rule:router`: each style's score beyond `rule:race`'s on the same wall, from the opening.

python tools/fit_router.py
"""

import json
from functools import partial
from pathlib import Path

import jax
import numpy as np
import tyro

from mjjax import load_player, use_machine
from mjjax.arena.lanes import lanes_for
from mjjax.arena.play import play
from mjjax.arena.tables import TableSpec, Tally, tables_of
from mjjax.core.trees import concatenate
from mjjax.hangzhou import router
from mjjax.hangzhou.game import HANGZHOU
from mjjax.hangzhou.styles import STYLES


def main(
    walls: int = 4096,
    shrinkage: float = 0.5,
    seed: int = 77,
    out: Path = Path("mjjax/hangzhou/router.json"),
) -> None:
    """Each style takes one seat on every wall, against three `rule:race`."""
    use_machine()
    numbers = np.arange(walls, dtype=np.int32)
    seats, context = numbers % 4, HANGZHOU.table_context((), numbers)
    seating = (seats[:, None] != np.arange(4)).astype(np.int32)
    fixture = TableSpec(numbers, numbers, np.ones_like(numbers), seating, context)

    def scores(style: str) -> np.ndarray:
        players = [load_player(f"rule:{name}", HANGZHOU) for name in (style, "race")]
        played = play(HANGZHOU, players, partial(list, [fixture]), seed, lanes_for(walls, walls))
        ended = concatenate(list(played))
        tally = Tally(*ended.tally[np.argsort(ended.fixture.number)].swapaxes(0, 1))
        return tally.score[numbers, seats]

    def opening(table: TableSpec, seat: jax.Array) -> jax.Array:
        tables = tables_of(HANGZHOU, history=True)
        return router.opening_features(tables.env.view(tables.start(seed, table).state, seat))

    by_style = {style: scores(style) for style in STYLES}
    gains = np.stack([found - by_style["race"] for found in by_style.values()], 1)
    features = np.asarray(jax.jit(jax.vmap(opening))(fixture, seats), float)
    penalty = shrinkage * np.diag(len(features) * features.var(0))  # none on the constant
    weights = np.linalg.solve(features.T @ features + penalty, features.T @ gains).T
    lines = [f'  "{s}": {json.dumps(row)}' for s, row in zip(STYLES, weights.round(3).tolist())]
    out.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    picks = np.bincount((features @ weights.T).argmax(1), minlength=len(STYLES)) / walls
    for style, gain, share in zip(STYLES, gains.mean(0), picks, strict=True):
        print(f"{style:<18}{gain:+.2f} a game beyond race; picked for {share:.1%} of hands")


if __name__ == "__main__":
    tyro.cli(main)
