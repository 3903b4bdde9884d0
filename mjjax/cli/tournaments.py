"""The command that plays tournaments."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from tyro.conf import UseAppendAction

from ..arena.terms import Terms
from ..core.errors import InputError
from .output import note, print_summary, progress


def named_players(given: Sequence[str]) -> dict[str, str]:
    specs = {name: spec for name, _, spec in (entry.partition("=") for entry in given)}
    if len(specs) != len(given) or not all([*specs, *specs.values()]):
        raise InputError("give each --player as NAME=SPEC, with a name of its own")
    return specs


@dataclasses.dataclass(frozen=True, kw_only=True)
class Eval:
    """Play a tournament, or a duel, on shared walls.

    Run again with the same options to resume.
    """

    player: UseAppendAction[list[list[str]]] = dataclasses.field(default_factory=list)
    """NAME=SPEC, for each player. SPEC is random, rule:NAME, weights:GAME, new:PRESET, a path,
    SPEC+SPEC, python:MODULE:NAME or botzone:COMMAND."""
    out: Path
    game: str = "mcr"
    terms: Terms = dataclasses.field(default_factory=Terms)

    def run(self) -> int:
        if not (specs := named_players([entry for given in self.player for entry in given])):
            raise InputError("name the players, each as --player NAME=SPEC")
        from ..arena.tournament import tournament
        from ..core.startup import use_machine
        from ..games import game_named

        use_machine()
        with progress("games") as show:
            summary = tournament(game_named(self.game), specs, self.terms, self.out, show, note)
        print_summary(summary)
        note(f"report: {self.out / 'report.html'}")
        return 0
