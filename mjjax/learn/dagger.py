"""DAgger: the student plays, a teacher says what it should have done, and training goes on."""

from pathlib import Path
from typing import Any

import jax

from ..arena.network_policy import greedy
from ..core.errors import InputError
from ..core.plan import holding_folder
from ..core.progress import Progress, unwatched
from ..core.trees import select
from ..store import schema
from ..store.network import Network
from ..store.weights_file import FILE_NAME
from .cloning import clone
from .cloning_config import CloningConfig, Dagger
from .dataset import Dataset
from .labels import relabelled
from .sources import from_play
from .teachers import load_labeller


def check_single_process() -> None:
    if (count := jax.process_count()) > 1:
        raise InputError(f"DAgger runs in one process, not {count}; leave out --dagger-rounds")


def clone_with_dagger(
    network: Network,
    data: Dataset,
    config: CloningConfig,
    dagger: Dagger,
    out: Path,
    progress: Progress = unwatched,
) -> Network:
    """Clones the set, then in each round adds the student's relabelled games and trains again.

    Each round is a run of `config.steps` in `out/round-N`, and `out` gets the last one's weights.
    """
    check_single_process()
    game = data.game
    teacher = load_labeller(dagger.labeller or f"rule:{game.teacher}", game)
    if data.deals is None or (game.annals.options and not data.chronicles):
        raise InputError("DAgger cannot add to a set of this format; make it again with mjjax data")
    plan: dict[str, Any] = {"method": "dagger", "init": network.digest, "data": data.digest}
    plan |= {"labeller": teacher.identity}
    plan |= schema.encode_fields(config, schema.CLONING_SETTING_KEYS)
    plan |= {"steps_a_round": plan.pop("steps"), "dagger_games": dagger.dagger_games}
    rules = game.rule_words(select(data.rows.view, 0))
    with holding_folder(out, plan, defaults=schema.get_plan_defaults(plan)):
        for number in range(dagger.dagger_rounds + 1):
            if number:
                file, seed = out / f"games-{number}.npz", (config.seed + 7919 * number) % 2**32
                if not file.exists():
                    played = from_play(
                        game, greedy([network]), dagger.dagger_games, seed, rules=rules
                    )
                    relabelled(played, teacher.player).save(file)
                data = Dataset.gather(game, [data.batch, Dataset.load(file).batch])

            def overall(step: int, _: int | None, before: int = number * config.steps) -> None:
                progress(before + step, (dagger.dagger_rounds + 1) * config.steps)

            network = clone(network, data, config, out / f"round-{number}", overall)
        network.save(out / FILE_NAME)
        Network.load(out / f"round-{number}" / "best").save(out / "best" / FILE_NAME)
    return network
