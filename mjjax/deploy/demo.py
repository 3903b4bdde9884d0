"""Plays an export against itself on numpy alone: what `python EXPORT` runs."""

from __future__ import annotations

import argparse
import json
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core import turns
from ..core.tiles import COPIES, KINDS, SEATS
from ..core.view import OVER, View
from .runtime import Agent

if TYPE_CHECKING:
    from collections.abc import Callable


def play_game(
    rules: turns.Rules, act: Callable[[View], int], seed: int, games: int = 1, **context: Any
) -> dict[str, Any]:
    """A table with one policy in all four seats: its total scores, and how its last game ended."""
    random, scores, ended = np.random.RandomState(seed), np.zeros(SEATS, int), None
    for _ in range(games):
        wall = random.permutation(KINDS * COPIES) // COPIES
        fresh = rules.new_context(np.uint32(random.randint(1 << 16)), games)._replace(**context)
        table = turns.deal(rules, wall, rules.carry_over(fresh, *ended) if ended else fresh)
        while table.phase != OVER:
            table, mask = turns.prompt(rules, table)
            action = act(turns.view_of(rules, table, turns.actor(table)))
            if not mask[action]:
                raise RuntimeError(f"the policy chose the illegal action {action}")
            table, outcome = ended = turns.play(rules, table, np.int32(action))
        won = outcome.winner != turns.NOBODY
        scores += rules.payments(table, outcome) * won
    return {
        "winner": int(outcome.winner) if won else None,
        "fan": int(outcome.fan),
        "discards": int(table.discards),
        "scores": scores.tolist(),
    }


def main(folder: str) -> None:
    parser = argparse.ArgumentParser(
        description="Plays this policy against itself; a JSON line a game."
    )
    parser.add_argument("--games", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    agent = Agent(folder)
    for game in range(options.games):
        print(json.dumps(play_game(agent.rules, agent.act, options.seed + game, **agent.context)))
