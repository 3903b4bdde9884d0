"""Plays tables among any players: in lanes on the devices, or under a judge where a bot sits."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial

import numpy as np

from ..core import devices
from ..core.errors import check_seed
from ..core.game import Game
from ..core.trees import select, stack
from .batch_policy import needs_history
from .caches import most_tokens, usual_tokens
from .judge import Forfeit, Judge
from .lanes import Ended, Watch, play_in_lanes
from .players import Player
from .program import Bot, Program
from .solo import SoloTable, start_lane
from .tables import Tables, TableSpec, tables_of

_JUDGED_AT_ONCE = 64  # tables queued for the threads

OnForfeit = Callable[[int, int, Forfeit], None]  # the table's number, the player, and what it did


def play(
    game: Game,
    players: Sequence[Player],
    fixtures: Callable[[], Iterable[TableSpec]],
    seed: int,
    lanes: int,
    watch: Watch | None = None,
    on_forfeit: OnForfeit = lambda table, player, forfeit: None,
    played: Callable[[int], None] = lambda games: None,
    *,
    history: bool = False,
    longest: int | None = None,
) -> Iterator[Ended]:
    """Yields the tables that `fixtures()` lists, as they end, and tells `played` of more games.

    With `history`, `watch` sees it. Caches are sized for tables of `longest` games.
    """
    check_seed(seed)
    tables = tables_of(game, history or any(map(needs_history, players)))
    programs = np.array([isinstance(player, Program) for player in players])

    def having_a_program(wanted: bool) -> Iterator[TableSpec]:
        return (select(f, programs[f.seating].any(1) == wanted) for f in fixtures())

    policies = {n: player for n, player in enumerate(players) if not isinstance(player, Program)}
    longest = longest or max((int(f.games.max(initial=1)) for f in fixtures()), default=1)
    waiting: Iterable[TableSpec] = having_a_program(False)
    for capacity in (usual_tokens(longest), most_tokens(longest)):
        waiting = yield from play_in_lanes(
            tables, policies, waiting, seed, lanes, capacity, watch, played
        )
    if waiting:
        raise RuntimeError("a table overflowed a cache that has room for any table")
    if not programs.any():
        return
    judged = partial(_judged, tables, players, seed, watch, on_forfeit)
    # A thread a core, so that no bot loses time to another.
    pool = ThreadPoolExecutor(devices.cores())
    try:
        for fixture in having_a_program(True):
            rows = np.arange(len(fixture.number))
            for part in np.split(rows, rows[_JUDGED_AT_ONCE::_JUDGED_AT_ONCE]):
                for ended in pool.map(judged, [select(fixture, row) for row in part]):
                    played(1)
                    yield ended
    finally:
        pool.shutdown(cancel_futures=True)


def play_alone(table: SoloTable) -> Forfeit | None:
    """Plays a table to its end, under a judge if a program sits at it."""
    with ExitStack() as running:
        bots = {
            seat: running.enter_context(closing(Bot(player)))
            for seat, number in enumerate(table.lane.seating)
            if isinstance(player := table.players[number], Program)
        }
        if bots:
            return Judge(table, bots).play()
    while not table.over:
        table.step(table.ask_player())
    return None


def _judged(
    tables: Tables,
    players: Sequence[Player],
    seed: int,
    watch: Watch | None,
    on_forfeit: OnForfeit,
    fixture: TableSpec,
) -> Ended:
    table = SoloTable(tables, start_lane(tables, seed, fixture), players, watch)
    if forfeit := play_alone(table):
        on_forfeit(int(fixture.number), int(fixture.seating[forfeit.seat]), forfeit)
    noted = None
    if watch:
        notes, kept = stack(table.notes)
        noted = np.full(kept.sum(), fixture.number), select(notes, kept)
    return Ended(stack([fixture]), table.lane.tally[None], noted)
