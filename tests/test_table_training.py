"""Training on Hangzhou's whole tables: the Transformer, the router and DAgger."""

import dataclasses
import json

import jax
import numpy as np
import pytest
from helpers import HANGZHOU, MCR, masks, same
from plain_hangzhou import PlainMatch

from mjjax.arena.players import Entrant, load_player
from mjjax.arena.terms import Terms
from mjjax.arena.tournament import tournament
from mjjax.core.errors import InputError
from mjjax.core.trees import select
from mjjax.learn.cloning import clone
from mjjax.learn.cloning_config import CloningConfig, Dagger
from mjjax.learn.dagger import clone_with_dagger
from mjjax.learn.dataset import Dataset
from mjjax.learn.losses import hidden_count_loss
from mjjax.learn.sources import from_play, from_records
from mjjax.learn.table_lessons import TableLessons
from mjjax.learn.teachers import Teachers
from mjjax.nets.resnet import ResNetConfig
from mjjax.nets.transformer.config import TransformerConfig
from mjjax.store.network import Network

TINY = TransformerConfig("tokens", 8, 1, 2, 8, True, 8, 1, 2, 8, (1,), 1, False, False, 8, 8)


@pytest.fixture(scope="module")
def data():
    return from_play(HANGZHOU, load_player("rule:fast-hu", HANGZHOU), 60, lengths=(3, 1, 2))


def last_legal(view, mask, key):
    return len(mask) - 1 - mask[::-1].argmax()


def test_logs_give_the_set_that_playing_does(tmp_path):
    """A duel's four rotations of one policy repeat self-play's table."""
    terms = Terms(24, duel=True, lengths=(3,), records=True)
    tournament(HANGZHOU, {"a": "rule:fast-hu", "b": "rule:fast-hu"}, terms, tmp_path)
    logs = (tmp_path / "records/games.jsonl").read_text().splitlines()
    (tmp_path / "two.jsonl").write_text("\n".join(sorted(logs)[::4]))
    played = from_play(HANGZHOU, load_player("rule:fast-hu", HANGZHOU), 6, lengths=(3,))
    assert same(from_records([tmp_path / "two.jsonl"], pytest.fail).batch, played.batch)


def test_a_match_with_a_round_missing_is_two_tables(tmp_path):
    log = PlainMatch(0).log
    log["blocks"] = [block for block in log["blocks"] if block["round_no"] != 2]
    (tmp_path / "log.json").write_text(json.dumps(log) + json.dumps(PlainMatch(1).log))
    found = from_records([tmp_path / "log.json"], lambda text: None, rules=["report"])
    assert found.tables.tolist() == [0, 1, 2, 2, 2]


def test_sets_of_both_versions_open(data, tmp_path):
    data.save(tmp_path / "new.npz")
    assert same(Dataset.load(tmp_path / "new.npz").batch, data.batch)
    stored = dict(np.load(tmp_path / "new.npz"))
    first = {n: a for n, a in stored.items() if not n.startswith(("hindsight", "chronicles"))}
    first["header"] = [json.dumps({"format": "mjjax-dataset", "version": 1, "game": "hangzhou"})]
    np.savez(tmp_path / "old.npz", **first)
    old = Dataset.load(tmp_path / "old.npz")
    assert same(old.rows, data.rows._replace(hindsight=()))
    with pytest.raises(InputError, match="no history of its tables"):
        TableLessons.of(old, CloningConfig())


def test_renaming_a_table_renames_its_history_too(data):
    lessons, (arrays, units, _) = TableLessons.of(data, CloningConfig())
    config, symmetries = (
        CloningConfig(suit_chance=0, reflection_chance=1, dragon_chance=1),
        HANGZHOU.symmetries(),
    )

    @jax.jit
    def both(arrays):
        lesson, renaming = (
            lessons.gather(arrays, units[:1]),
            select(symmetries.renamings, (0, 1, 1)),
        )
        renamed = lessons.augment(lesson, jax.random.split(jax.random.key(0), 1), config)
        views = lessons.views(lesson)
        return (
            views,
            lessons.views(renamed),
            jax.vmap(symmetries.rename_view, (0, None))(views, renaming),
        )

    before, found, expected = both(arrays)
    assert same(found, expected)
    assert not same(found.context.history.events, before.context.history.events)


def test_the_count_loss_weighs_the_wall_as_much_as_the_three_hands():
    logits = np.zeros((34, 4, 5))
    logits[:, 3, 2] = np.log(4)
    assert hidden_count_loss(logits, np.full((34, 4), 2)) == pytest.approx(np.log(5 * 2) / 2)


def test_a_transformer_learns_from_a_teacher_through_its_history(data, tmp_path):
    start, teachers = (
        Network.new(HANGZHOU, TINY),
        Teachers([Entrant(jax.tree_util.Partial(last_legal), "last")], 1),
    )
    config = CloningConfig(steps=40, save_every=20, learning_rate=0.02, validation_share=0.2)
    config = dataclasses.replace(config, precision="bfloat16", recompute=True, augment="off")
    trained = clone(start, data, config, tmp_path, teachers=teachers)
    early, late = map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines())
    assert late["loss"] < early["loss"] - 0.2
    moved = {
        name: np.abs(array - start.arrays[name]).max() for name, array in trained.arrays.items()
    }
    assert min(moved.values()) > 1e-3, min(moved, key=moved.get)


def test_played_sets_take_their_rules_from_the_caller_or_from_another_set():
    rules = ["platform", "must-baotou"]
    first = from_play(HANGZHOU, load_player("random"), 2, rules=rules).rows.view
    words = HANGZHOU.rule_words(select(first, 0))
    second = from_play(HANGZHOU, load_player("random"), 2, rules=words).rows.view
    assert same(first, second)
    assert select(first.context.switches, 0) == (True, False, False, False)


def test_dagger_adds_the_students_games_with_the_teachers_labels(tmp_path):
    (tmp_path / "labeller.py").write_text("def first(view, mask, key): return mask.argmax()")
    start = Network.new(MCR, ResNetConfig(width=4, depth=1, hidden=8))
    data = from_play(MCR, load_player("random"), 20)
    dagger = Dagger(1, 8, f"python:{tmp_path}/labeller.py:first")
    config = CloningConfig(steps=2, batch=8, augment="off")
    trained = clone_with_dagger(start, data, config, dagger, tmp_path / "run")
    added = Dataset.load(tmp_path / "run/games-1.npz")
    assert added.games == 8
    assert (added.rows.action == masks(added.rows).argmax(1)).all()
    first = Network.load(tmp_path / "run/round-0")
    assert (trained.training["init"], Network.load(tmp_path / "run").digest) == (
        first.digest,
        trained.digest,
    )
    assert trained.training["data"] != first.training["data"]
    with pytest.raises(InputError, match="its steps_a_round is 2, not 4"):
        clone_with_dagger(
            start, data, dataclasses.replace(config, steps=4), dagger, tmp_path / "run"
        )
