import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import HANGZHOU, MCR, same

from mjjax.arena.players import load_entrant, load_player, random_action
from mjjax.arena.self_play import self_play
from mjjax.arena.tournament import duel
from mjjax.core.errors import InputError
from mjjax.nets.ensemble import mean_softmax

MODULE = """
def plain(view): return view.legal_actions[-1]
def with_mask(view, mask): return len(mask) - 1 - mask[::-1].argmax()
def traced(view, mask, key): return len(mask) - 1 - mask[::-1].argmax()
def untraceable(view, mask, key): return int(mask.argmax())
def crashes(view): return 1 / 0
def talks(view): return "PASS"
def too_large(view): return 2**32 + view.legal_actions[0]
number = 3
"""


@pytest.fixture
def own_module(tmp_path, monkeypatch):
    (tmp_path / "own_bot.py").write_text(MODULE)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "own_bot.py"


def test_random_actions_are_uniform_over_the_legal_ones():
    legal = [0, 15, 16, 17, 100, 234]
    mask, keys = (
        jnp.zeros(235, bool).at[np.array(legal)].set(True),
        jax.random.split(jax.random.key(0), 60_000),
    )
    counts = np.bincount(jax.vmap(random_action, (None, None, 0))(None, mask, keys), minlength=235)
    assert np.flatnonzero(counts).tolist() == legal
    np.testing.assert_allclose(counts[legal], 10_000, rtol=0.04)


def test_a_game_does_not_depend_on_how_many_are_played():
    (_, few), (_, many) = (next(self_play(MCR, load_player("random"), n, 3)) for n in (30, 2500))
    assert same(few.rows, jax.tree.map(lambda leaf: leaf[many.rows.game < 30], many.rows))
    assert len(set(many.deals.tolist())) == 2500


def test_python_and_jax_forms_of_a_policy_play_alike(own_module):
    specs = "python:own_bot:plain", f"python:{own_module}:with_mask", "python:own_bot:traced"
    first, *others = (duel(HANGZHOU, {"a": spec, "b": "rule:fast-hu"}, 16) for spec in specs)
    assert others == [first, first]
    assert first["a"].behaviour["melds"] > 0 == first["a"].faults


def test_a_python_policy_sees_its_own_tiles_and_repeats_its_random_moves():
    def policy(view):
        offered = {view.describe(action) for action in view.legal_actions}
        assert {words[8:] for words in offered if words.startswith("discard")} <= set(view.tiles)
        assert all(leaf.base is None for leaf in jax.tree.leaves(tuple(view)))
        assert view.context.chain.sum() == view.context.chain[view.seat]
        assert len(view.discards) == (view.river < 255).sum()
        return view.random.choice(view.legal_actions)

    players = {"a": policy, "b": "random"}
    assert duel(HANGZHOU, players, 8) == duel(HANGZHOU, players, 8)


def test_an_action_out_of_range_is_a_fault(own_module):
    assert duel(HANGZHOU, {"a": "python:own_bot:too_large", "b": "random"}, 8)["a"].score == -30


def test_two_versions_of_a_bot_keep_their_own_modules(tmp_path):
    for version, action in (("old", "view.legal_actions[0]"), ("new", "-1")):
        (tmp_path / version).mkdir()
        (tmp_path / version / "strategy.py").write_text(f"choose = lambda view: {action}")
        (tmp_path / version / "bot.py").write_text(
            "import strategy\ndef act(view):\n from strategy import choose\n return choose(view)"
        )
    specs = {name: f"python:{tmp_path / name}/bot.py:act" for name in ("new", "old")}
    assert {name: s.faults for name, s in duel(HANGZHOU, specs, 8).items()} == {"new": 8, "old": 0}
    before = load_entrant(specs["old"], MCR).identity
    (tmp_path / "old/strategy.py").write_text("choose = None")
    assert load_entrant(specs["old"], MCR).identity != before


def test_functions_are_told_apart_by_their_source():
    first = load_entrant(lambda view: 0, MCR)
    second = load_entrant(lambda view: 1, MCR)
    assert first.identity != second.identity


def test_an_ensemble_averages_probabilities_and_not_logits():
    logits = np.log([[0.6, 0.4, 1e30], [0.6, 0.4, 1], [1e-9, 0.1, 5]])
    found = mean_softmax(logits, np.array([True, True, False]))
    np.testing.assert_allclose(found, [0.4, 0.6, 0], atol=1e-6)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("rule:best", "it has rule:fast-hu"),
        ("new:huge", "no preset"),
        ("nowhere", "no file"),
        ("weights:go", "no network is shipped"),
        ("new:hangzhou-resnet+random", "random is not a network"),
        ("new:mcr-small", "plays mcr, not hangzhou"),
        ("botzone:bot", "play mcr, not hangzhou"),
        ("python:own_bot", "must be python:MODULE:NAME"),
        ("python:absent_bot:act", "No module named 'absent_bot'"),
        ("python:own_bot:absent", "no attribute 'absent'"),
        ("python:own_bot:number", "not a function"),
        ("python:builtins:max", "not a function"),
        ("python:own_bot:untraceable", "JAX must trace it"),
        ("python:own_bot:crashes", r"ZeroDivisionError at .*own_bot.py:6"),
        ("python:own_bot:talks", "returned 'PASS', not an action"),
    ],
)
def test_a_bad_player_is_named(spec, cause, own_module):
    with pytest.raises(InputError, match=cause):
        duel(HANGZHOU, {"a": spec, "b": "random"}, 8)
