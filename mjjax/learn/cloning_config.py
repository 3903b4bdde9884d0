"""The settings of supervised training, apart so that a command can list them without JAX."""

import dataclasses
from typing import Literal

from ..core.errors import (
    InputError,
    check_above_zero,
    check_at_most,
    check_not_negative,
    check_seed,
)


@dataclasses.dataclass(frozen=True)
class CloningConfig:
    steps: int = 2000
    """The run's total number of updates."""
    batch: int = 256
    """Rows an update, over all devices. The Transformer takes whole tables, so about that many."""
    learning_rate: float | None = None
    """AdamW's peak, before a cosine to zero; by default 4e-3, or 3e-4 from a million weights."""
    warm_up: int = 2000
    """Steps of linear warm-up, but at most a twentieth of the run."""
    weight_decay: float = 1.5e-4
    epsilon: float = 1e-6
    """Adam's. At 1e-8, the rounding error of a zero gradient becomes a full step."""
    clip: float | None = None
    """The gradient's greatest norm; by default 1 for the Transformer, and none for a ResNet."""
    smoothing: float = 0.0
    """The share of each label that is spread over the legal actions."""
    ema: float = 0.0
    """The decay of a moving average of the weights, which is what is validated and saved."""
    augment: Literal["exact", "kdens3", "off"] = "exact"
    """`exact` renames each row's tiles, unless that could change what wins. `kdens3` renames a
    whole batch alike, whatever it holds."""
    suit_chance: float = 0.8
    reflection_chance: float = 0.5
    dragon_chance: float = 0.5
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of the activations; `auto` is bfloat16 on an accelerator."""
    value_weight: float = 0.1
    """The Transformer's loss on the game's score."""
    count_weight: float = 0.1
    """Its loss on the hidden tiles."""
    recompute: bool | None = None
    """Whether its blocks are run again for the gradient, to save memory; by default if large."""
    validation_share: float = 0.05
    """The share of the games that is held out."""
    validation_rows: int = 16_384
    """At most so many of their rows are scored."""
    save_every: int = 500
    """Steps between validations and checkpoints."""
    seed: int = 0

    def __post_init__(self) -> None:
        check_seed(self.seed)
        check_above_zero(self, "steps batch save_every validation_rows learning_rate epsilon clip")
        check_at_most(self, steps=10**9, batch=1 << 16, warm_up=10**9)
        check_not_negative(self, "warm_up weight_decay value_weight count_weight")
        for name in ("suit_chance", "reflection_chance", "dragon_chance"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"{name} must be from 0 to 1, not {getattr(self, name)}")
        for name in ("smoothing", "ema"):
            if not 0 <= getattr(self, name) < 1:
                raise InputError(f"{name} must be from 0 to below 1, not {getattr(self, name)}")
        if not 0 < self.validation_share < 1:
            raise InputError("validation_share must be between 0 and 1")

    @property
    def chances(self) -> tuple[float, float, float]:
        return self.suit_chance, self.reflection_chance, self.dragon_chance


@dataclasses.dataclass(frozen=True)
class Dagger:
    dagger_rounds: int = 0
    """Further runs of as many steps, each after adding the student's own games, relabelled."""
    dagger_games: int = 4096
    labeller: str | None = None
    """Who relabels them; by default the strongest rule policy."""

    def __post_init__(self) -> None:
        if self.dagger_rounds < 0 or self.dagger_games < 1:
            raise InputError("dagger_rounds must be zero or more, and dagger_games above zero")


KDENS3_TEACHER = CloningConfig(
    steps=130_000,
    batch=1024,
    learning_rate=3e-4,
    epsilon=1e-8,
    smoothing=0.05,
    ema=0.999,
    augment="kdens3",
    validation_share=0.01,
    validation_rows=50_000,
    save_every=2000,
)
KDENS3_STUDENT = dataclasses.replace(KDENS3_TEACHER, steps=90_000)
KDENS3_ALPHA = 0.7
