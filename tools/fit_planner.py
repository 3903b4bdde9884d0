"""Fits the weights of `rule:planner` and writes mjjax/mcr/planner.json.

    python tools/fit_planner.py --records LOGS...

The weights are those under which a softmax over the planner's options best predicts the recorded
decisions, pulled towards a plain first guess because the records are few. Networks of
the `choices` layout read these scores, so new weights need a new layout name for them.
"""

import dataclasses
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import tyro

from mjjax.arena import rows
from mjjax.core.backend import Array
from mjjax.core.trees import select
from mjjax.core.view import View
from mjjax.learn.sources import from_records
from mjjax.mcr import planning, tactics
from mjjax.mcr.actions import ACTIONS, WIN
from mjjax.mcr.game import MCR
from mjjax.mcr.routes import FAMILIES, Holding

Weights = dict[str, Array]


@dataclasses.dataclass(frozen=True)
class Config:
    records: tuple[Path, ...]
    out: Path = Path("mjjax/mcr/planner.json")
    steps: int = 400
    shrinkage: float = 2e-3
    """Pulls the weights towards the first guess."""


def first_guess() -> dict[str, Array]:
    by_family = np.zeros(len(FAMILIES))
    small_fans = np.isin(FAMILIES, ["Any Shape", "All Simples"])
    guess: dict[str, Array] = {
        **{f"family_{name}": by_family for name in ("concealed", "melds", "free_step", "step")},
        **{f"family_{name}": by_family for name in ("valued_pungs", "valued_pairs")},
        **{name: np.zeros(5) for name in ("discard", "discard_late", "discard_unseen")},
        **{name: np.zeros(8) for name in ("move", "move_late")},
        **dict.fromkeys(("ready_late", "ready_fan", "self_drawn_only", "discard_unseen_late"), 0),
        **dict.fromkeys(("open_chows", "pung_chances"), 0),
        "family": -3.0 * small_fans,
        "family_last_step": by_family - 1.0,
        "steps": -1.0 - 0.8 * np.arange(10),
        "late_step": -0.8,
        "breadth": np.full(4, 0.4),
        "scarce": [-3.0, -0.5, -0.3, -0.2],
        "ready": -1.0,
        "ready_chances": 0.7,
        "sharpness": 6.0,
    }
    return {name: np.asarray(value, np.float32) for name, value in sorted(guess.items())}


@jax.jit
@jax.vmap
def situation(view: View, mask: Array) -> tuple[planning.Options, planning.Outlook]:
    mask = jnp.unpackbits(mask, count=ACTIONS) > 0
    return planning.options(view, mask), planning.outlook_of(view)


@partial(jax.vmap, in_axes=(None, 0, 0))
def hand_values(weights: Weights, holding: Holding, outlook: planning.Outlook) -> Array:
    return planning.appraise_holding(weights, holding, outlook)


def imitation_loss(found: rows.Rows) -> Callable[[Weights], Array]:
    """The mean surprise at the recorded actions, as a function of the weights."""
    found = select(found, found.action != WIN)
    choices, outlook = jax.device_get(situation(found.view, found.mask))
    row, _ = real = np.nonzero(choices.action != tactics.NO_ACTION)
    hands = (
        jax.tree.map(lambda x: x[real], choices.holding),
        jax.tree.map(lambda x: x[row], outlook),
    )

    def loss(weights: Weights) -> Array:
        values = hand_values(weights, *hands)
        values = jnp.zeros(choices.action.shape).at[real].set(values)
        scores = jax.vmap(planning.option_scores, (None, 0, 0, 0, 0))(
            weights, choices.action, choices.discard, values, outlook
        )
        chosen = choices.action == found.action[:, None]
        return -jax.nn.logsumexp(jax.nn.log_softmax(scores), 1, where=chosen).mean()

    return loss


def main(config: Config) -> None:
    surprise = imitation_loss(from_records(config.records, print, game=MCR).rows)
    weights = guess = first_guess()
    optimiser = optax.adam(optax.cosine_decay_schedule(0.04, config.steps))

    def loss(weights: Weights) -> Array:
        drift = optax.tree.norm(optax.tree.sub(weights, guess), squared=True)
        return surprise(weights) + config.shrinkage * drift

    @jax.jit
    def step(weights: Weights, state: optax.OptState) -> tuple[Weights, optax.OptState, Array]:
        value, gradient = jax.value_and_grad(loss)(weights)
        updates, state = optimiser.update(gradient, state)
        return optax.apply_updates(weights, updates), state, value

    state = optimiser.init(weights)
    for _ in range(config.steps):
        weights, state, value = step(weights, state)
    print(f"loss {value:.3f}")
    write(weights, config.out)


def write(weights: Weights, path: Path) -> None:
    lines = []
    for name, array in weights.items():
        value = np.asarray(array, float).round(3).tolist()
        value = dict(zip(FAMILIES, value, strict=True)) if name.startswith("family") else value
        text = json.dumps(value, indent=2 if isinstance(value, dict) else None)
        lines.append(f'  "{name}": ' + text.replace("\n", "\n  "))
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(tyro.cli(Config))
