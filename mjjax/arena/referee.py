"""Replays recorded games in the engine, many at a time, and says whether each holds up."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import jax
import numpy as np

from ..core import devices
from ..core.game import Game
from ..core.record import Record, Unreadable
from ..core.turns import Rules
from ..games import GAMES
from .rows import Batch, keep_games
from .scripts import ENDED, PLAYING, Script, advance_one, follow, padded_turns, start
from .tables import tables_of
from .verdicts import Verdict, ending, judge, refused

LANES = 512  # one size for every input, so that one compilation serves them all


class Stepped(NamedTuple):
    """One game, replayed as far as it is legal. States are numpy's."""

    rules: Rules
    decisions: list[tuple[Any, int]]  # each state with the action taken
    final: Any
    verdict: Verdict
    continues: bool  # whether it is at the same table as the game before


def referee(
    records: Iterable[Record | Unreadable],
) -> Iterator[tuple[list[Verdict], dict[str, Batch]]]:
    """Yields, a batch at a time, the verdicts in order and the sound games' rows by game name."""
    records, lanes = iter(records), devices.round_up(LANES)
    while found := list(islice(records, lanes)):
        readable = [record for record in found if isinstance(record, Record)]
        judged, batches = {}, {}
        for name in dict.fromkeys(record.game for record in readable):
            group = [record for record in readable if record.game == name]
            verdicts, batches[name] = _replay(GAMES[name], group, lanes)
            judged[name] = iter(verdicts)
        yield (
            [next(judged[r.game]) if isinstance(r, Record) else refused(*r) for r in found],
            batches,
        )


def _replay(game: Game, records: list[Record], lanes: int) -> tuple[list[Verdict], Batch]:
    padded = records + records[-1:] * (lanes - len(records))
    turns = padded_turns(records, lanes)
    walls = np.stack([record.wall for record in padded])
    contexts = jax.tree.map(lambda *fields: np.array(fields), *(r.context for r in padded))
    final, batch = follow(game, Script(walls, contexts, turns))
    state = final.state
    endings = zip(*ending(final), strict=True)
    verdicts = [judge(game, r, *each) for r, each in zip(records, endings, strict=False)]
    sound = np.zeros(lanes, bool)
    sound[: len(records)] = [verdict.ok for verdict in verdicts]
    chronicles = jax.device_get(_chronicler(game)(state.table, state.outcome))
    return verdicts, keep_games(batch._replace(chronicles=chronicles), sound)


@cache
def _chronicler(game: Game) -> Callable[..., Any]:
    return jax.jit(jax.vmap(game.annals.chronicle))


def step_through(record: Record, earlier: Stepped | None = None) -> Stepped:
    """Replays one game by itself. If it follows `earlier` at one table, it has that history."""
    game = GAMES[record.game]
    env, context = tables_of(game, history=True).env, record.context
    continues = False
    if game.annals.continues:
        context = context._replace(history=env.options["history"])
        if earlier and earlier.rules is env.rules and earlier.verdict.ok:
            after = env.rules.carry_over(context, earlier.final.table, earlier.final.outcome)
            if continues := after.game == context.game and (after.scores == context.scores).all():
                context = context._replace(history=after.history)
    script = jax.device_put(Script(record.wall, context, padded_turns([record], 1)[0]))
    replay, decisions = jax.device_get(start(env, script)), []
    while replay.status == PLAYING:
        following, (row, _) = jax.device_get(advance_one(game, env, script, replay))
        if following.status in (PLAYING, ENDED):
            decisions.append((replay.state, int(row.action)))
        replay = following
    verdict = judge(game, record, *ending(replay))
    return Stepped(env.rules, decisions, replay.state, verdict, bool(continues))
