"""The keys under which fields are stored in files, so that renaming a field changes no file.

Each map is from a field's name to its stored key. A stored key must never change.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

KeyMap = Mapping[str, str]


def make_key_map(unchanged: str, **renamed: str) -> dict[str, str]:
    """Returns a map of the space-separated fields stored under their own names, and `renamed`."""
    return {name: name for name in unchanged.split()} | renamed


def _nest_fields(parent: str, fields: str) -> str:
    return "".join(f" {parent}/{field} " for field in fields.split())


# By a plan's "method": settings added since 0.1.0, each with the value that reproduces 0.1.0.
PLAN_DEFAULTS: dict[str, dict[str, Any]] = {
    "bc": {},
    "distill": {},
    "dagger": {},
    "ppo": {"hand_weight": 0.0, "ema": 0.0},
    "branch": {},
}

CLONING_SETTING_KEYS = make_key_map(
    "steps batch learning_rate warm_up weight_decay epsilon clip smoothing ema augment suit_chance "
    "reflection_chance dragon_chance precision value_weight count_weight recompute "
    "validation_share validation_rows save_every seed"
)

# All but `lanes` and `microbatch`, which change only rounding, are in a run's plan.
REINFORCEMENT_SETTING_KEYS = make_key_map(
    "iterations tables lengths rules pool past_every stable_wall lag updates learning_rate warm_up "
    "anneal kl clip max_norm epsilon entropy anchor lanes microbatch precision against eval_seats "
    "save_every seed rollout_steps epochs temperature trace value_weight value_rate hand_weight "
    "ema credit temperatures tilts multiplier"
)

LOSSES_KEY = "losses"  # in every checkpoint: float64[2], the sum and count of unreported losses
OPTAX_AND_FLAX_KEYS = make_key_map("count mu nu value")
CLONING_STATE_KEYS = (
    make_key_map("weights average params statistics optimiser") | OPTAX_AND_FLAX_KEYS
)

# By a column's field path, in the order in which a data set's digest hashes the columns.
DATASET_KEYS = make_key_map(
    "view"  # in kdens3's format only
    + _nest_fields("view", "seat hand phase turn tile replacement draws")
    + _nest_fields("view/melds", "kind tile made_at changed_at")
    + "view/river view/context/prevalent_wind"
    + _nest_fields("view/context/switches", "must_baotou kong_lifts_must_baotou add_kong_in_cycle")
    + _nest_fields("view/context/switches", "baotou_per_shape")
    + _nest_fields(
        "view/context", "base games game scores dealer streak cycle_owner forced chain piao"
    )
    + "view/context/declined mask action game"
    + _nest_fields("hindsight", "seen hands taken weight")
    + _nest_fields("chronicles/events", "kind seat tile after_draw restricted")
    + _nest_fields("chronicles/settlement", "winner fan patterns chain draws changes")
    + _nest_fields("chronicles", "opening_hands game games scores")
)

# A tournament's "engine". Change it when a rule or a rule policy changes what is played, since
# an unfinished tournament can be continued only by the engine that began it.
ENGINE_VERSION = "0.1.0"
TOURNAMENT_SETTING_KEYS = make_key_map("seats seed duel lengths rules records time_limit")
TALLY_KEYS = make_key_map(
    "games score wins fan special_wins deal_ins melds discards faults "
    "fan_8 fan_16 fan_32 fan_64 fan_over_64"
)
SUMMARY_KEYS = make_key_map(
    "game format rules seed groups games weights players lead checks "
    "score ci95 win_rate seat_games pooled_score points by_length behaviour fan_rates faults "
    "same_as first second gap ci50 more_games"
)


def get_plan_defaults(plan: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the values of the settings that `plan` may lack because it is older than they are."""
    defaults = dict(PLAN_DEFAULTS.get(str(plan.get("method")), {}))
    if plan.get("method") == "ppo":  # 0.1.0 played whole tables, of about 64 steps a game
        ranges = [[int(n) for n in str(each).split("-")] for each in plan.get("lengths", [1])]
        defaults["rollout_steps"] = round(64 * np.mean([np.mean(each) for each in ranges]))
    return defaults


def encode_fields(value: Any, keys: KeyMap) -> Any:
    """`dataclasses.asdict` with stored keys. A field that is not in `keys` is a `KeyError`."""
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value))
        return {keys[name]: encode_fields(getattr(value, name), keys) for name in names}
    if isinstance(value, Mapping):
        return {key: encode_fields(item, keys) for key, item in value.items()}
    return value


def get_column_key(path: tuple[Any, ...]) -> str:
    """Returns the stored key of the data set's column at a pytree path."""
    return DATASET_KEYS[jax.tree_util.keystr(path, simple=True, separator="/")]


def flatten_tree(tree: Any, keys: KeyMap, separator: str, prefix: str = "") -> dict[str, Any]:
    """Returns the leaves by stored key, in pytree order. A field not in `keys` is a `KeyError`.

    Indices and dictionary keys, such as a module's parameter names, are stored as they are.
    """

    def get_key(entry: Any) -> str:
        if isinstance(entry, jax.tree_util.GetAttrKey):
            return keys[entry.name]
        return jax.tree_util.keystr((entry,), simple=True)

    leaves = jax.tree.leaves_with_path(tree)
    return {prefix + separator.join(map(get_key, path)): leaf for path, leaf in leaves}


def flatten_state(state: Any, keys: KeyMap) -> dict[str, np.ndarray]:
    """Returns a training state's arrays on the host, by their keys in a checkpoint."""
    return flatten_tree(jax.device_get(state), keys, "-", "state-")


def unflatten_state(template: Any, arrays: Mapping[str, np.ndarray], keys: KeyMap) -> Any:
    """Inverts `flatten_state`. The leaves of `template` give only shapes."""
    expected = flatten_tree(template, keys, "-", "state-")
    for key, leaf in expected.items():
        shape = arrays[key].shape if key in arrays else None
        if shape != np.shape(leaf):
            raise ValueError(f"the checkpoint's {key} has shape {shape}, not {np.shape(leaf)}")
    return jax.tree.unflatten(jax.tree.structure(template), [arrays[key] for key in expected])
