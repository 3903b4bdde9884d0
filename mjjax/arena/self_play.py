"""Games with one player in all four seats, kept as training rows."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ..core.backend import Array, rare
from ..core.env import State
from ..core.errors import InputError
from ..core.game import Game
from ..core.progress import Progress, counting, unwatched
from ..core.tiles import SEATS
from ..core.trees import blank, concatenate, select
from .lanes import Ended, lanes_for
from .play import play
from .players import Player
from .rows import Batch, Rows, deal_digest, decision
from .tables import Tables, TableSpec, Tally, game_ended

_GAMES_A_LANE = 16  # in one batch


class _Note(NamedTuple):
    row: Rows  # with the game's index at its table as `game`
    worth_keeping: Array
    deal: Array
    ends: Array
    chronicle: Any  # of a game that ends here


def self_play(
    game: Game,
    player: Player,
    games: int,
    seed: int,
    progress: Progress = unwatched,
    lengths: Sequence[int] = (1,),
    rules: Sequence[str] = (),
    skipped: int = 0,
) -> Iterator[tuple[Tally, Batch]]:
    """Yields tallies [tables, 4] and decisions, in order. Tables take the `lengths` in turn.

    The first `skipped` games, which must be whole tables, are left out.
    """
    if not lengths or not set(lengths) <= set(game.length_weights):
        most = max(game.length_weights)
        raise InputError(f"a {game.name} table has from 1 to {most} games, not {list(lengths)}")
    ends = np.cumsum(np.resize(lengths, games))
    starts = np.append(0, ends[ends < games])  # [tables] the number of each one's first game
    sizes = np.diff(starts, append=games).astype(np.int32)
    lanes, played = lanes_for(len(starts), games), counting(progress, skipped, games)
    at_once = lanes * max(_GAMES_A_LANE // max(lengths), 4)
    for first in range(np.searchsorted(starts, skipped), len(starts), at_once):
        numbers = np.arange(first, min(first + at_once, len(starts)), dtype=np.int32)
        numbers = numbers[np.argsort(-sizes[numbers], kind="stable")]  # so that lanes end together
        seating = np.zeros((len(numbers), SEATS), np.int32)
        fixture = TableSpec(
            numbers, numbers, sizes[numbers], seating, game.table_context(rules, numbers)
        )
        pieces = play(
            game, [player], [fixture].copy, seed, lanes, _note, played=played, history=True
        )
        kept = concatenate([_keep(piece, starts - starts[first]) for piece in pieces])
        (tables, tally), (games_ended, deals, chronicles), rows = kept
        rows = select(rows, np.lexsort((rows.view.seat, rows.game)))
        deals, chronicles = select((deals, chronicles), np.argsort(games_ended))
        batch = Batch(rows, deals, chronicles)
        yield Tally(*tally[np.argsort(tables)].swapaxes(0, 1)), batch


def _keep(ended: Ended, starts: np.ndarray) -> Any:
    """What is kept of some tables: by table, by game and by row."""
    table, notes = ended.noted
    number = (starts[table] + notes.row.game).astype(np.int32)
    openings = np.diff(number, prepend=-1) != 0
    by_game = number[openings], notes.deal[openings], select(notes.chronicle, notes.ends)
    rows = select(notes.row._replace(game=number), notes.worth_keeping)
    return (ended.fixture.number, ended.tally), by_game, rows


def _note(tables: Tables, state: State, action: jax.Array, after: State) -> tuple[_Note, jax.Array]:
    row, worth_keeping = decision(tables.game, tables.env, state, action)
    ends, untold = game_ended(state, after), blank(jax.eval_shape(tables.chronicle, state, action))
    told = rare(ends, tables.chronicle, (state, action), untold, chunk=32)
    note = _Note(row._replace(game=state.game), worth_keeping, deal_digest(state.table), ends, told)
    return note, ~state.terminated
