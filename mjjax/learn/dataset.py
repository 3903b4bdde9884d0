"""Training sets: decisions as compact rows, observed on the device when they are used."""

import dataclasses
import hashlib
import json
import zipfile
from collections.abc import Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..arena.rows import Batch, Rows, decision
from ..arena.tables import tables_of
from ..core.errors import InputError
from ..core.files import open_npz, reading, write_npz
from ..core.game import Game
from ..core.layout import Layout
from ..core.view import View
from ..games import game_named
from ..store import schema
from ..store.network import Network
from . import cooked

FORMAT = "mjjax-dataset"
VERSION = 2  # 1 had no hindsight or chronicles, which are optional
_LARGEST_FILE = 256 << 30  # bytes unpacked; the official corpus in kdens3's format is 9 GiB
_MIXER = np.uint32(2654435761)  # spreads a digest over the high bits
_FILE_NAMES = {None: "data.npz", "kdens3": "cooked_single.npz"}  # by layout


@dataclasses.dataclass(frozen=True)
class Dataset:
    game: Game
    rows: Rows
    deals: np.ndarray | None  # uint32[games], as in `Batch`; None if the rows name no games
    chronicles: Any = ()  # as in `Batch`

    def __len__(self) -> int:
        return len(self.rows.action)

    @property
    def games(self) -> int | None:
        return None if self.deals is None else len(self.deals)

    @cached_property
    def tables(self) -> np.ndarray:
        """Each game's table [games], numbered in order."""
        continues = self.game.annals.continues
        if self.chronicles and continues:
            return np.cumsum(~continues(self.chronicles)) - 1
        return np.arange(self.games or 0)

    @property
    def batch(self) -> Batch:
        assert self.deals is not None
        return Batch(self.rows, self.deals, self.chronicles)

    @classmethod
    def gather(cls, game: Game, batches: Iterable[Batch]) -> "Dataset":
        """Joins batches, numbering their games in order."""
        # Each column grows in place, so that the rows are never held twice.
        columns, deals = None, list[int]()
        for rows, new_deals, chronicles in batches:
            numbered = rows._replace(game=rows.game + len(deals)), chronicles
            columns = columns or jax.tree.map(lambda _: bytearray(), numbered)
            jax.tree.map(lambda column, leaf: column.extend(leaf.tobytes()), columns, numbered)
            deals += new_deals.tolist()
        if not deals:
            raise InputError("no game could be used")

        def joined(column: bytearray, like: np.ndarray) -> np.ndarray:
            return np.frombuffer(column, like.dtype).reshape(-1, *like.shape[1:])

        rows, chronicles = jax.tree.map(joined, columns, numbered)
        return cls(game, rows, np.array(deals, np.uint32), chronicles)

    @classmethod
    def load(cls, path: Path) -> "Dataset":
        """From our format, or from kdens3's `cooked_single.npz`."""
        if path.is_dir():
            path = max((path / name for name in _FILE_NAMES.values()), key=Path.exists)
        with reading(path, "a training set"), open_npz(path, _LARGEST_FILE) as stored:
            if "header" not in stored:
                return cls(game_named("mcr"), cooked.read(stored), None)
            return cls._from_ours(stored)

    @classmethod
    def _from_ours(cls, stored: Any) -> "Dataset":
        header = json.loads(stored["header"].item())
        if header["format"] != FORMAT:
            raise ValueError(f"it holds {header['format']}")
        if header["version"] not in (1, VERSION):
            raise ValueError(f"its format is version {header['version']}; upgrade mjjax to read it")
        game = game_named(header["game"])
        env = tables_of(game, history=True).env

        def example() -> dict[str, Any]:
            state = env.init(jax.random.key(0))
            row, _ = decision(game, env, state, jnp.int32(0))
            return {
                **row._asdict(),
                "chronicles": game.annals.chronicle(state.table, state.outcome),
            }

        fields = jax.eval_shape(example)
        if "chronicles/game" not in stored:
            fields |= {"hindsight": (), "chronicles": ()}
        fields = jax.tree.map_with_path(lambda path, _: stored[schema.get_column_key(path)], fields)
        chronicles = fields.pop("chronicles")
        return cls(game, Rows(**fields), stored["deals"], chronicles)

    def save(self, path: Path, layout: str | None = None) -> None:
        """In our format, which serves every layout, or with `layout="kdens3"` in kdens3's."""
        if layout is not None:
            planes = self.game.layout(layout)
            cooked.write(path, self.rows, partial(planes_of, planes))
            return
        if self.deals is None:
            raise InputError("a set in kdens3's format has no views, so it stays in that format")
        header = json.dumps({"format": FORMAT, "version": VERSION, "game": self.game.name})
        arrays = self._get_columns()
        arrays.update(header=np.array([header]), deals=self.deals)
        write_npz(path, {n: (len(a), np.array_split(a, 64)) for n, a in arrays.items()})

    def check_network(self, network: Network) -> None:
        if network.game is not self.game:
            raise InputError(
                f"the network plays {network.game.name} but the set is {self.game.name}"
            )
        if self.deals is None and network.config.layout != "kdens3":
            raise InputError(
                f"the set holds kdens3's planes, but the network reads the {network.config.layout} "
                "layout; make the set again without --layout"
            )

    def split(self, share: float) -> tuple[np.ndarray, np.ndarray]:
        """Row numbers for training and for validation, which share no table and no deal.

        A table's first deal decides its side, so tables keep theirs as a set grows. kdens3's format
        names no games, but keeps them in order, so its last rows are held out.
        """
        if self.deals is None:
            held = barred = cooked.last_games(self.rows, share)
        else:
            lots = self.deals[np.searchsorted(self.tables, self.tables)] * _MIXER
            line = min(max(int(share * 2**32), int(lots.min()) + 1), int(lots.max()))
            overlaps = np.isin(self.deals, self.deals[lots < line])
            held = (lots < line)[self.rows.game]
            barred = np.isin(self.tables, self.tables[overlaps])[self.rows.game]
        if barred.all() or not held.any():
            raise InputError("the set needs at least two different tables, to hold one out")
        return np.flatnonzero(~barred).astype(np.int32), np.flatnonzero(held).astype(np.int32)

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for column in self._get_columns().values():
            digest.update(np.ascontiguousarray(column).data)
        return digest.hexdigest()

    def _get_columns(self) -> dict[str, np.ndarray]:
        """Returns the arrays by stored key, in the schema's order."""
        leaves = jax.tree.leaves_with_path({**self.rows._asdict(), "chronicles": self.chronicles})
        columns = {schema.get_column_key(path): leaf for path, leaf in leaves}
        return {key: columns[key] for key in schema.DATASET_KEYS.values() if key in columns}


def planes_of(layout: Layout, views: Any) -> jax.Array:
    """The planes [rows, ...] of some rows' views, or of the bits that stand for them."""
    return jax.vmap(layout.observe if isinstance(views, View) else cooked.planes)(views)


def target_file(out: Path, layout: str | None) -> Path:
    """Where to save a set, given an `.npz` or a folder. Only a set of its format is replaced."""
    if out.suffix.lower() != ".npz" and not out.is_file():
        out /= _FILE_NAMES[layout]
    if out.exists() and out.stat().st_size:
        names = set(zipfile.ZipFile(out).namelist() if zipfile.is_zipfile(out) else [])
        if not (
            names == {"obs.npy", "mask.npy", "act.npy"} if layout else "view/hand.npy" in names
        ):
            raise InputError(f"{out} is not a training set of this format; choose another --out")
    return out
