"""The commands that improve a network by playing."""

import dataclasses
from pathlib import Path
from typing import Any, ClassVar, Literal

from ..core.machines import Machines
from ..learn.reinforce_config import (
    BRANCH_RECIPES,
    PPO_RECIPES,
    BranchConfig,
    PpoConfig,
    get_deadline,
)
from .output import print_table, progress


@dataclasses.dataclass(frozen=True, kw_only=True)
class Reinforcing:
    RECIPES: ClassVar[dict[str, Any]]

    out: Path
    init: str | None = None
    """The network to start from. By default, the shipped one."""
    game: str | None = None
    """By default, that of the network, or mcr."""
    minutes: float | None = None
    """Save and stop within this time, compilation included. Run it again to continue."""
    recipe: Any = None
    config: Any = None
    machines: Machines = dataclasses.field(default_factory=Machines)

    def defaults(self) -> "Reinforcing | None":
        """The command that the options amend, if its own defaults are not it."""
        return self.recipe and type(self)(out=self.out, config=self.RECIPES[self.recipe])

    def run(self) -> int:
        deadline = get_deadline(self.minutes)
        from ..core.startup import use_machine
        from ..games import game_named
        from ..learn.reinforce import reinforce
        from ..store.specs import load_network

        use_machine(self.machines)
        game = game_named(self.game) if self.game else None
        network = load_network(self.init or f"weights:{self.game or 'mcr'}", game)
        with progress("iterations") as show:
            result = reinforce(network, self.config, self.out, show, deadline).training
        if self.machines.leads():
            rows = [("iterations", f"{result['step']:,}")]
            if "score" in result:  # which --minutes may have left no time for
                rows.append((f"score against {self.config.against}", f"{result['score']:+.3f}"))
            if "score/low" in result:
                bounds = result["score/low"], result["score/high"]
                rows.append(("95% interval", "{:+.3f} to {:+.3f}".format(*bounds)))
            if "games_a_second" in result:
                rows.append(("games a second", f"{result['games_a_second']:,.0f}"))
            print_table(("measure", "latest"), rows)
        return 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainPpo(Reinforcing):
    """Improve a network by PPO, in self-play or against a pool.

    Run again with the same options to resume.
    """

    RECIPES: ClassVar = PPO_RECIPES

    recipe: Literal["large"] | None = None
    """Settings for a longer run, as the defaults of the options below."""
    config: PpoConfig = dataclasses.field(default_factory=PpoConfig)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainBranch(Reinforcing):
    """Improve a network by comparing branches with its own best play on the same wall.

    Run again with the same options to resume.
    """

    RECIPES: ClassVar = BRANCH_RECIPES

    recipe: Literal["report", "large"] | None = None
    """The Hangzhou report's settings, or ours for a longer run, as the defaults of those below."""
    config: BranchConfig = dataclasses.field(default_factory=BranchConfig)
