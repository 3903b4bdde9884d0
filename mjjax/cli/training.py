"""The commands that train networks on a set."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

from tyro.conf import UseAppendAction

from ..core.errors import InputError
from ..core.machines import Machines
from ..learn.cloning_config import (
    KDENS3_ALPHA,
    KDENS3_STUDENT,
    KDENS3_TEACHER,
    CloningConfig,
    Dagger,
)
from .output import print_table, progress

if TYPE_CHECKING:
    from ..core.game import Game
    from ..learn.teachers import Teachers

_TEACHER_GAMES = 4096


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainCloning:
    """Train a network to make the decisions in a training set.

    Run again with the same options to resume.
    """

    RECIPES: ClassVar = {"kdens3": KDENS3_TEACHER}

    out: Path
    data: Path | None = None
    """A set from `mjjax data`, or a cooked_single.npz. By default, the rule policy plays one."""
    game: str | None = None
    """By default, that of the network or the set, or mcr."""
    init: str | None = None
    """The network to start from: new:PRESET or a path. By default, a small new one."""
    recipe: Literal["kdens3"] | None = None
    """Published settings, as the defaults of --init and of the options below."""
    config: CloningConfig = dataclasses.field(default_factory=CloningConfig)
    dagger: Dagger = dataclasses.field(default_factory=Dagger)
    machines: Machines = dataclasses.field(default_factory=Machines)

    def defaults(self) -> "TrainCloning | None":
        """The command that the options amend, if its own defaults are not it."""
        if self.recipe is None:
            return None
        return type(self)(out=self.out, init=f"new:{self.recipe}", config=self.RECIPES[self.recipe])

    def teachers(self, game: "Game") -> "Teachers | None":
        return None

    def run(self) -> int:
        if self.dagger != Dagger() and not self.dagger.dagger_rounds:
            raise InputError("--labeller and --dagger-games go with --dagger-rounds")
        from ..core.startup import use_machine
        from ..games import game_named
        from ..learn.cloning import clone
        from ..learn.dagger import check_single_process, clone_with_dagger
        from ..learn.dataset import Dataset
        from ..learn.sources import from_play
        from ..store.specs import load_network

        use_machine(self.machines)
        if self.dagger.dagger_rounds:
            check_single_process()  # before any games are played
        game = game_named(self.game) if self.game else None
        network = load_network(self.init, game) if self.init else None
        data = Dataset.load(self.data) if self.data else None
        game = game or (network.game if network else data.game if data else game_named("mcr"))
        network, teachers = network or load_network(f"new:{game.student}"), self.teachers(game)
        if data is None:
            with progress("games") as show:
                teacher = game.rule_policies[game.teacher]()
                data = from_play(game, teacher, _TEACHER_GAMES, self.config.seed, show)
        with progress("training") as show:
            if self.dagger.dagger_rounds:
                network = clone_with_dagger(network, data, self.config, self.dagger, self.out, show)
            else:
                network = clone(network, data, self.config, self.out, show, teachers)
        result = network.training
        rows = [("steps", f"{result['step']:,}"), ("loss", f"{result['loss']:.3f}")]
        rows += [(name, f"{value:.1%}") for name, value in result.items() if "accuracy" in name]
        if self.machines.leads():
            print_table(("measure", "latest"), rows)
        return 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainDistill(TrainCloning):
    """Train a network on its teachers' mean probabilities, blended with the set's decisions.

    Run again with the same options to resume.
    """

    RECIPES: ClassVar = {"kdens3": KDENS3_STUDENT}

    teacher: UseAppendAction[list[list[str]]] = dataclasses.field(default_factory=list)
    """Networks, ensembles or rule policies."""
    teacher_weights: tuple[float, ...] = ()
    """One for each teacher; by default, equal."""
    alpha: float = KDENS3_ALPHA
    """The teachers' share of the loss."""

    def teachers(self, game: "Game") -> "Teachers":
        from ..learn.teachers import Teachers, load_teachers

        if self.dagger != Dagger():
            raise InputError("DAgger goes with train bc")
        members = load_teachers([spec for given in self.teacher for spec in given], game)
        return Teachers(members, self.alpha, self.teacher_weights)
