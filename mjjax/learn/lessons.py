"""What one device learns from in one step, and how it is drawn from a set."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..arena.rows import Rows
from ..core.errors import InputError
from ..core.game import Game
from ..core.trees import select
from .augment import draw_renaming, rename_exactly, rename_row
from .cloning_config import CloningConfig
from .dataset import Dataset


class Lesson(NamedTuple):
    rows: Rows
    weight: jax.Array  # [rows] zero for padding
    tables: Any = ()  # what the rows belong to, if they are whole tables'

    def masks(self, game: Game) -> jax.Array:
        return jnp.unpackbits(self.rows.mask, axis=1, count=len(game.action_kinds)) > 0


class Syllabus(NamedTuple):
    """A set, cut into the units that batches are drawn from."""

    arrays: Any  # all that `gather` reads
    training: np.ndarray  # unit numbers
    validation: np.ndarray


@dataclasses.dataclass(frozen=True)
class RowLessons:
    """Lessons whose unit is a row."""

    game: Game
    units: int  # in a batch, over all devices

    @classmethod
    def of(cls, data: Dataset, config: CloningConfig) -> tuple["RowLessons", Syllabus]:
        if config.batch % (device_count := jax.device_count()):
            raise InputError(
                f"{device_count} devices cannot share a batch of {config.batch} evenly"
            )
        training, held = data.split(config.validation_share)
        validation = np.random.RandomState(0).permutation(held)[: config.validation_rows]
        return cls(data.game, config.batch), Syllabus(data.rows, training, validation)

    def gather(self, rows: Rows, units: jax.Array) -> Lesson:
        """Negative numbers are padding."""
        rows = select(rows, units)
        return Lesson(rows, (units >= 0) * (rows.hindsight.weight if rows.hindsight else 1.0))

    def views(self, lesson: Lesson) -> Any:
        return lesson.rows.view

    def augment(self, lesson: Lesson, keys: jax.Array, config: CloningConfig) -> Lesson:
        """`keys` has one for each unit."""
        symmetries = self.game.symmetries()
        rename = rename_exactly if config.augment == "exact" else rename_row

        def renamed(row: Rows, key: jax.Array) -> Rows:
            return rename(symmetries, row, draw_renaming(symmetries, key, config.chances))

        return lesson._replace(rows=jax.vmap(renamed)(lesson.rows, keys))
