"""Turns the decisions made in lanes into records that `mjjax replay` reads."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..core import moves
from ..core.backend import Array, lookup
from ..core.env import State
from ..core.game import Game
from ..core.story import Story, TableStory, narrate
from ..core.trees import select
from ..core.view import DRAWN
from .lanes import Ended
from .tables import Tables, game_ended, is_legal


class Step(NamedTuple):
    decision: Array  # int8[5] as `narrate` takes it
    wall: Array  # int8[136]
    turn: Array
    legal: Array
    ends: Array  # whether the game ends here, with these:
    scores: Array  # int32[4]
    fan: Array


def note_step(tables: Tables, state: State, action: jax.Array, after: State) -> tuple[Step, Array]:
    rules, table, legal = tables.env.rules, state.table, is_legal(state, action)
    kind = jnp.where(legal, lookup(rules.action_kinds, action), moves.PASS)
    tile = rules.action_tile(action, table.tile)
    decision = jnp.stack([state.current_player, kind, tile, table.phase, table.tile])
    scores, ends = after.rewards.astype(jnp.int32), game_ended(state, after)
    step = Step(
        decision.astype(jnp.int8), table.wall, table.turn, legal, ends, scores, after.outcome.fan
    )
    return step, ~state.terminated


def record_lines(
    game: Game, ended: Ended, names: Sequence[str], verdicts: dict[int, str]
) -> Iterator[tuple[int, str]]:
    """Each table's number and record. A forfeit's verdict is taken out of `verdicts`."""
    numbers, steps = ended.noted
    ends = np.flatnonzero(steps.ends)
    stories: dict[int, list[Story]] = {}
    for first, last in zip([0, *ends[:-1] + 1], ends, strict=True):
        number, decisions = int(numbers[last]), steps.decision[first : last + 1].tolist()
        forfeit = None
        if not steps.legal[last]:
            seat, _, _, phase, _ = decisions[-1]
            forfeit = seat, verdicts.pop(number, "WA")
            if phase != DRAWN or seat != steps.turn[last]:  # its own draw is worth seeing
                decisions.pop()
        events = narrate(decisions, finished=not forfeit)
        dealer, scores = int(steps.turn[first]), steps.scores[last].tolist()
        story = Story(steps.wall[last], dealer, events, scores, int(steps.fan[last]), forfeit)
        stories.setdefault(number, []).append(story)
    for row, number in enumerate(ended.fixture.number.tolist()):
        fixture = select(ended.fixture, row)
        seated = [names[player] for player in fixture.seating]
        record = game.write_record(TableStory(number, seated, fixture.context, stories[number]))
        yield number, json.dumps(record, separators=(",", ":"), ensure_ascii=False)
