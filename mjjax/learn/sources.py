"""The two ways to make a training set: from recorded games, or by playing."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, starmap
from pathlib import Path
from typing import Any

from ..arena.players import Player, load_player
from ..arena.reading import read_games
from ..arena.referee import referee
from ..arena.rows import Batch
from ..arena.self_play import self_play
from ..core.archives import fingerprint
from ..core.errors import InputError
from ..core.game import Game
from ..core.plan import holding_folder
from ..core.progress import Progress, counting, unwatched
from ..games import game_named
from .dataset import Dataset

MOST_GAMES = 10_000_000


def from_records(
    paths: Iterable[Path],
    warn: Callable[[str], None],
    progress: Progress = unwatched,
    *,
    game: Game | None = None,
    rules: Sequence[str] = (),
) -> Dataset:
    """The decisions of every game that the referee accepts; `warn` hears of each of the others.

    The records must all be of one game, and of `game` if that is given.
    """

    def batches() -> Iterator[tuple[str, Batch]]:
        read, used, errors = counting(progress, 0, None), False, list[str]()
        for verdicts, by_game in referee(read_games(paths, rules)):
            errors += [verdict.error for verdict in verdicts if verdict.error]
            if used := used or any(verdict.ok for verdict in verdicts):
                for error in errors:
                    warn(f"left out {error}")
                errors.clear()
                read(len(verdicts))
                yield from by_game.items()
        if not used:
            raise InputError(": ".join(["no game could be used", *errors[:1]]))

    first = next(found := batches())
    wanted = game or game_named(first[0])

    def checked(name: str, batch: Batch) -> Batch:
        if name != wanted.name:
            raise InputError(f"these should all be {wanted.name} records, but some are of {name}")
        return batch

    return Dataset.gather(wanted, starmap(checked, chain([first], found)))


def from_play(
    game: Game,
    player: Player,
    games: int,
    seed: int = 0,
    progress: Progress = unwatched,
    lengths: Sequence[int] = (),
    rules: Sequence[str] = (),
    parts: Path | None = None,
) -> Dataset:
    """The decisions of a player that plays itself; by default, at tables of every length.

    In the folder `parts`, it keeps its batches as it goes, and finds those of a stopped call.
    """
    if not 0 < games <= MOST_GAMES:
        raise InputError(f"the number of games must be from 1 to {MOST_GAMES:,}, not {games}")
    lengths = lengths or list(game.length_weights)

    def batches() -> Iterator[Batch]:
        done = 0
        while parts and (parts / f"{done}.npz").exists():
            yield (batch := Dataset.load(parts / f"{done}.npz").batch)
            done += len(batch.deals)
        for _, batch in self_play(game, player, games, seed, progress, lengths, rules, done):
            if parts and done + len(batch.deals) < games:
                Dataset(game, *batch).save(parts / f"{done}.npz")
            done += len(batch.deals)
            yield batch

    return Dataset.gather(game, batches())


@contextmanager
def parts_folder(file: Path, plan: Any) -> Iterator[Path]:
    """For `from_play`: a folder beside the set that it is for, until that has been saved."""
    folder = file.with_name(f"{file.name}.parts")
    yield folder / f"plan-{hashlib.sha256(json.dumps(plan).encode()).hexdigest()[:16]}"
    for each in folder.glob("plan-" + "[0-9a-f]" * 16):  # those of abandoned options too
        shutil.rmtree(each)
    with suppress(OSError):
        folder.rmdir()


def kept_set(
    folder: Path,
    game: Game,
    records: Sequence[Path],
    player: str,
    games: int,
    warn: Callable[[str], None],
    progress: Progress = unwatched,
) -> Dataset:
    """A recipe's set, made once and kept in a folder: from records if any, or else by playing.

    A record that is an `.npz` is a set already.
    """
    if len(records) == 1 and records[0].suffix.lower() == ".npz":
        return Dataset.load(records[0])
    plan = (
        {"records": fingerprint(records, folder)} if records else {"player": player, "games": games}
    )
    with holding_folder(folder, plan):
        if (folder / "data.npz").exists():
            return Dataset.load(folder)
        if records:
            data = from_records(records, warn, progress, game=game)
        else:
            data = from_play(game, load_player(player, game), games, 0, progress)
        data.save(folder / "data.npz")
        return data
