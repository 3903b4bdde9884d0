"""Tournaments and duels among any players, resumable in a folder."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.files import write_text
from ..core.game import Game
from ..core.plan import holding_folder
from ..core.progress import Progress, counting, unwatched
from ..store import schema
from .journal import Journal
from .judge import Forfeit
from .lanes import lanes_for
from .ledger import Ledger
from .play import play
from .players import Entrant, Player, load_entrant
from .recording import note_step, record_lines
from .report import render_report
from .schedule import MOST_PLAYERS, Schedule, make_schedule
from .summary import Standing, Summary, raw_totals, summarise
from .terms import Terms

VERSION = 1
_FORFEITS_NAMED = 3  # for each player


def tournament(
    game: Game,
    players: Mapping[str, str | Path | Player],
    terms: Terms,
    out: Path | None = None,
    progress: Progress = unwatched,
    warn: Callable[[str], None] = lambda text: None,
) -> Summary:
    """Plays a tournament among specs or players, by name, or resumes the one in `out`."""
    if terms.records and out is None:
        raise InputError("records need a folder to go in")
    rules = terms.rules.split(",")
    game.table_context(rules, np.zeros(0, np.int32))  # refuses bad rules before anything loads
    entrants, names = _entrants(game, players, terms)
    schedule = make_schedule(game, len(entrants), terms)
    ledger, journal = Ledger(schedule), Journal(out) if out else None
    with ExitStack() as held:
        if out and journal:
            plan = _plan(game, entrants, names, terms, schedule)
            # Another engine may read the results, but its rule policies must not add to them.
            finished = (out / "summary.json").exists()
            held.enter_context(holding_folder(out, plan, ignoring=["engine"] * finished))
            journal.restore(ledger)
        progress(ledger.games, schedule.games)
        if ledger.done.all():
            warn(f"{out} holds this tournament, finished; nothing is played again")
        else:
            _play(game, entrants, names, terms, ledger, journal, progress, warn)
        try:
            summary = summarise(game, ledger, names, terms)
        except ValueError as error:
            raise InputError(f"{out or 'the tournament'}: {error}") from error
        if out:
            specs = {n: str(spec) for n, spec in players.items() if isinstance(spec, str | Path)}
            _write_json(out / "scores_and_fan.json", {"players": raw_totals(game, ledger, names)})
            write_text(out / "report.html", render_report(summary, specs))
            _write_json(out / "summary.json", schema.encode_fields(summary, schema.SUMMARY_KEYS))
    return summary


def duel(
    game: Game, players: Mapping[str, str | Path | Player], seats: int, seed: int = 0
) -> Mapping[str, Standing]:
    """The first player against three of the second, in single games."""
    return tournament(game, players, Terms(seats, seed, duel=True, lengths=(1,))).players


def _entrants(
    game: Game, players: Mapping[str, Any], terms: Terms
) -> tuple[list[Entrant], list[list[str]]]:
    """The distinct players, and each one's names. Outside a duel, equal weights are merged."""
    if len(players) > MOST_PLAYERS:
        raise InputError(f"a tournament has at most {MOST_PLAYERS:,} players")
    merged: dict[Any, tuple[Entrant, list[str]]] = {}
    for name, spec in players.items():
        entrant = load_entrant(spec, game, terms.time_limit)
        key = entrant.identity if entrant.is_network and not terms.duel else (name,)
        merged.setdefault(key, (entrant, []))[1].append(name)
    return [entrant for entrant, _ in merged.values()], [names for _, names in merged.values()]


def _plan(
    game: Game,
    entrants: Sequence[Entrant],
    names: Sequence[Sequence[str]],
    terms: Terms,
    schedule: Schedule,
) -> dict[str, Any]:
    lengths, groups = np.unique(schedule.lengths, return_counts=True)
    return {
        "game": game.name,
        "players": [name for known_as in names for name in known_as],
        **{f"player {n}": e.identity for e, known_as in zip(entrants, names) for n in known_as},
        **schema.encode_fields(terms, schema.TOURNAMENT_SETTING_KEYS),
        "engine": schema.ENGINE_VERSION,
        "format": schedule.format,
        "groups_by_length": dict(zip(lengths.tolist(), groups.tolist(), strict=True)),
        "lineups": schedule.digest,
    }


def _play(
    game: Game,
    entrants: Sequence[Entrant],
    names: Sequence[Sequence[str]],
    terms: Terms,
    ledger: Ledger,
    journal: Journal | None,
    progress: Progress,
    warn: Callable[[str], None],
) -> None:
    schedule, verdicts, forfeits = ledger.schedule, dict[int, str](), Counter[int]()

    def on_forfeit(table: int, player: int, forfeit: Forfeit) -> None:
        if terms.records:
            verdicts[table] = forfeit.verdict
        forfeits[player] += 1
        if forfeits[player] <= _FORFEITS_NAMED:
            warn(f"{names[player][0]} forfeits table {table} ({forfeit.verdict}): {forfeit}")

    fixtures = partial(schedule.fixtures, game, terms.rules.split(","), ~ledger.done)
    players, watch = [e.player for e in entrants], note_step if terms.records else None
    records: dict[int, list[str]] = defaultdict(list)  # by group, until it is complete
    played = counting(progress, ledger.games, schedule.games)
    lanes = lanes_for(len(schedule.seatings) * len(schedule.lengths), schedule.games)
    for ended in play(
        game,
        players,
        fixtures,
        terms.seed,
        lanes,
        watch,
        on_forfeit,
        played,
        longest=max(schedule.weights),
    ):
        if watch:
            for table, line in record_lines(game, ended, [own for own, *_ in names], verdicts):
                records[table // len(schedule.seatings)].append(line)
        groups = ledger.add_tables(ended)
        if journal and len(groups.group):
            journal.append(groups, {n: records.pop(n) for n in groups.group.tolist() if watch})


def _write_json(file: Path, content: Mapping[str, Any]) -> None:
    write_text(file, json.dumps({"version": VERSION, **content}, indent=2) + "\n")
