"""What a transcript needs to know of MCR."""

import numpy as np

from ...core.transcript import Transcript
from .. import actions
from ..notation import TILE_NAMES
from ..rules import DRAWS, OWN_WALL, Context


class McrTranscript(Transcript):
    game, tile_names = "mcr", TILE_NAMES

    def encode(self, kind: int, tile: int, claimed: int) -> int:
        return actions.encode(kind, tile, claimed)

    def wall_place(self, seat: int, taken: int, draws: int) -> int:
        if taken == OWN_WALL:
            raise ValueError(f"seat {seat} draws more than {DRAWS} tiles")
        return OWN_WALL * (seat + 1) - 1 - taken

    def set_wind(self, wind: int) -> None:
        if wind not in range(4):
            raise ValueError(f"the prevalent wind is 0 to 3, not {wind}")
        self.context = Context(np.int32(wind))
