"""How the rule policies play: self-play statistics, and `rule:race` against `rule:fast-hu`.

    python benchmarks/strength.py [BOTZONE_LOG...]

Given Botzone logs, it also says how often the planner and the shipped network make their discards
after a draw.
"""

import sys
from pathlib import Path

import jax
import numpy as np

from mjjax import load_player, use_machine
from mjjax.arena.self_play import self_play
from mjjax.arena.tables import Tally
from mjjax.arena.tournament import duel
from mjjax.core import moves
from mjjax.core.game import Game
from mjjax.core.trees import select
from mjjax.core.view import DRAWN
from mjjax.hangzhou.game import HANGZHOU
from mjjax.learn.sources import from_records
from mjjax.mcr.game import MCR
from mjjax.mcr.rules import legal_mask

GAMES = 16_384


def among_equals(game: Game) -> None:
    played = self_play(game, load_player(f"rule:{game.teacher}", game), GAMES, seed=100)
    total = Tally(*np.sum([np.sum(tally, (1, 2)) for tally, _ in played], 0))
    figures = [
        f"{1 - total.wins / GAMES:.2%} drawn",
        f"{total.discards / GAMES:.1f} discards",
        f"mean fan {total.fan / total.wins:.2f}",
        f"{total.special_wins / total.wins:.1%} {game.special_win.name}",
        f"{total.melds / total.games:.2f} melds a seat",
    ]
    print(f"rule:{game.teacher}, {GAMES:,} games:", ", ".join(figures))


def agreement(logs: list[Path]) -> None:
    found = from_records(logs, print, game=MCR).rows
    discards = (found.view.phase == DRAWN) & (MCR.action_kinds[found.action] == moves.DISCARD)
    found = select(found, discards)
    for spec in ("rule:planner", "weights:mcr"):
        keys = jax.random.split(jax.random.key(0), len(found.action))
        chosen = jax.vmap(load_player(spec))(found.view, jax.vmap(legal_mask)(found.view), keys)
        print(f"{spec} makes {(chosen == found.action).mean():.1%} of {len(chosen):,} discards")


def main() -> None:
    use_machine()
    among_equals(MCR)
    if sys.argv[1:]:
        agreement([Path(name) for name in sys.argv[1:]])
    among_equals(HANGZHOU)
    players = {style: f"rule:{style}" for style in ("race", "fast-hu")}
    race = duel(HANGZHOU, players, 65_536, seed=101)["race"]
    print(f"rule:race against three rule:fast-hu: {race.score:+.2f}, within {race.ci95}")


if __name__ == "__main__":
    main()
