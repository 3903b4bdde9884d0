"""The settings of reinforcement learning, apart so that a command can list them without JAX."""

import dataclasses
import math
import re
import time
from typing import Any, Literal

from ..arena.terms import MOST_SEATS
from ..core.errors import (
    InputError,
    check_above_zero,
    check_at_most,
    check_not_negative,
    check_seed,
)

MOST_LAG = 3
MOST_TABLES = 1 << 20
DEFAULT_ITERATIONS = 100
STEPS_PER_GAME = 64  # roughly, in competent play
_PROCESS_SECONDS = 4


def get_deadline(minutes: float | None) -> float | None:
    """The `time.monotonic()` value `minutes` from now, less the time to start and end a process."""
    if minutes is not None and not 0 < minutes < math.inf:
        raise InputError(f"minutes must be above zero, not {minutes}")
    return minutes and time.monotonic() + 60 * minutes - _PROCESS_SECONDS


@dataclasses.dataclass(frozen=True)
class PolicyConfig:
    """A setting that is None keeps a resumed run's value, or else suits the network and device."""

    iterations: int | None = None
    """The run's total; by default 100, or no limit with --minutes. Each samples a batch and learns
    from it."""
    tables: int | None = None
    """Tables in play, over all devices and machines; by default, what suits their memory."""
    lengths: tuple[str, ...] = ("1",)
    """Games a table, taken in turn. A range such as 9-15 is drawn from."""
    rules: str = ""
    """As for `mjjax eval`."""
    pool: tuple[str, ...] = ("self",)
    """Each opponent is drawn from these: players, `self`, the frozen `start`, or `past`, which
    holds one of the run's own checkpoints each time it is named."""
    past_every: int = 10
    """Iterations between new checkpoints in the pool."""
    stable_wall: bool = False
    """Let each seat keep its own draws whoever claims, as MCR always does."""
    lag: int = 0
    """Sample with the weights of so many iterations ago, at most three."""
    updates: int | None = None
    """Optimiser steps, each on its own part of the batch; by default, 4 to 64."""
    learning_rate: float | None = None
    """Adam's; by default 3e-4, or 3e-5 from a million weights; more for a compact network's PPO."""
    warm_up: int = 0
    """Iterations over which the rate rises from zero."""
    anneal: bool = False
    """Let the rate fall in a line to zero at the last iteration."""
    kl: float | None = None
    """Rescale each iteration's change of the weights to move the policy by this KL divergence."""
    clip: float = 0.2
    """How far a probability's ratio may move before its gradient stops."""
    max_norm: float = 1.0
    epsilon: float = 1e-8
    entropy: float | None = None
    """The worth of a nat of entropy at a decision, in points; by default 0.05, or 0.15 for a
    compact network."""
    anchor: float = 0.0
    """The cost of a nat of KL divergence from the starting policy, in points."""
    lanes: int | None = None
    """Games that a device decides in at once; by default, to suit the batch and the memory."""
    microbatch: int | None = None
    """Rows that a device differentiates at once; by default, to suit the network."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of the activations; `auto` is bfloat16 on an accelerator."""
    against: str = "start"
    """Three of this player meet the latest weights on held-out walls, to find the best."""
    eval_seats: int = 2048
    save_every: int | None = None
    """Iterations between duels and checkpoints; by default 20, or 50 for a compact network."""
    seed: int = 0

    def __post_init__(self) -> None:
        check_seed(self.seed)
        counts = "iterations tables past_every updates lanes microbatch eval_seats save_every"
        check_above_zero(self, f"{counts} learning_rate kl clip max_norm epsilon")
        check_at_most(self, lanes=1 << 17, microbatch=1 << 16, updates=4096, eval_seats=MOST_SEATS)
        check_not_negative(self, "entropy anchor warm_up")
        check_at_most(self, tables=MOST_TABLES, iterations=2**31 - 1)
        if not 0 <= self.lag <= MOST_LAG:
            raise InputError(f"lag must be from 0 to {MOST_LAG}, not {self.lag}")
        if self.lag and self.kl:
            raise InputError("--kl measures from the sampling policy, so it needs --lag 0")
        if not self.pool:
            raise InputError("the pool needs at least one player")
        if not self.length_ranges or any(low > high for low, high in self.length_ranges):
            raise InputError(f"lengths are numbers, or ranges such as 9-15, not {self.lengths}")

    @property
    def update_count(self) -> int:
        """Optimiser steps an iteration."""
        return (self.updates or 0) * getattr(self, "epochs", 1)

    def without_runtime_settings(self) -> "PolicyConfig":
        """Without the settings that no compiled program depends on, so that runs share them."""
        names = "iterations", "learning_rate", "save_every", "lanes", "microbatch"
        unused: dict[str, Any] = dict.fromkeys(names)
        return dataclasses.replace(self, **unused, anneal=False, against="", eval_seats=1, seed=0)

    @property
    def length_ranges(self) -> list[tuple[int, int]]:
        found = [re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", str(each)) for each in self.lengths]
        return [(int(each[1]), int(each[2] or each[1])) if each else (1, 0) for each in found]


@dataclasses.dataclass(frozen=True)
class PpoConfig(PolicyConfig):
    anchor: float = 0.05
    """The cost of a nat of KL divergence from the starting policy, in points."""
    rollout_steps: int | None = None
    """Steps of every table an iteration; by default 64, about a game. Tables with a Transformer at
    them are played whole instead."""
    epochs: int = 1
    """Passes over the batch, of --updates steps each."""
    temperature: float = 1.0
    trace: float | None = None
    """GAE's lambda; by default 0.9, or 0.8 for a compact network."""
    value_weight: float = 0.5
    value_rate: float = 1e-3
    """Adam's for the value head, unless the architecture has its own."""
    hand_weight: float | None = None
    """Of the loss on the opponents' hands; by default 0.125 for a network that predicts them."""
    ema: float | None = None
    """The decay, an iteration, of a moving average of the weights, which is what is evaluated and
    saved; by default 0.95 for a compact network, and otherwise none."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_above_zero(self, "rollout_steps epochs temperature value_rate")
        check_not_negative(self, "value_weight hand_weight")
        check_at_most(self, rollout_steps=2048, epochs=64)
        if not 0 <= (self.trace or 0) <= 1:
            raise InputError(f"trace must be from 0 to 1, not {self.trace}")
        if not 0 <= (self.ema or 0) < 1:
            raise InputError(f"ema must be from 0 to below 1, not {self.ema}")


@dataclasses.dataclass(frozen=True)
class BranchConfig(PolicyConfig):
    tables: int = 16
    """Reference tables an iteration, over all devices and machines."""
    pool: tuple[str, ...] = ("start",)
    """Each opponent is drawn from these: players, `self`, the frozen `start`, or `past`, which
    holds one of the run's own checkpoints each time it is named."""
    stable_wall: bool = True
    """Let each seat keep its own draws whoever claims, as MCR always does."""
    updates: int = 2
    """Optimiser steps, each on its own share of every table's roots."""
    entropy: float = 0.0
    """The worth of a nat of entropy at a decision, in points."""
    save_every: int = 20
    """Iterations between duels and checkpoints."""
    credit: Literal["root", "branch"] = "root"
    """`root` explores only at the root, whose action gets all the credit. `branch` explores to the
    end of the game, as the report does."""
    temperatures: tuple[float, ...] = (1.0, 1.5, 1.25, 1.25, 1.5)
    """One for each branch of a root; zero is the argmax."""
    tilts: tuple[float, ...] = ()
    """One for each branch: the weight of Hangzhou's directions, which the third to fifth have."""
    multiplier: bool = False
    """Weigh a branch more where either side of the pair won eight fan or more."""

    def __post_init__(self) -> None:
        super().__post_init__()
        values = (*self.temperatures, *self.tilts)
        if not 0 < len(self.temperatures) <= 64 or not all(0 <= v < math.inf for v in values):
            raise InputError("give 1 to 64 temperatures; they and the tilts are zero or more")
        if len(self.tilts) not in (0, len(self.temperatures)):
            raise InputError(f"give a tilt for each of the {len(self.temperatures)} temperatures")
        if any(tilt for branch, tilt in enumerate(self.tilts) if branch % 5 < 2):
            raise InputError("the first two of every five branches have no direction to tilt to")


BRANCH_RECIPES = {
    "report": BranchConfig(
        tables=12,
        lengths=("8", "16", *["9-15"] * 4),
        stable_wall=False,
        learning_rate=6e-5,
        max_norm=0.001,
        epsilon=1e-9,
        entropy=0.064,
        credit="branch",
        tilts=(0, 0, 1.5, 2.5, 2),
        multiplier=True,
    ),
    "large": BranchConfig(tables=2048, kl=0.01, eval_seats=16_384, save_every=10),
}
PPO_RECIPES = {"large": PpoConfig(eval_seats=16_384)}
