from functools import partial

import jax
import numpy as np
import pytest
from helpers import MCR, same

from mjjax.arena import self_play
from mjjax.arena.players import load_player
from mjjax.core.errors import InputError
from mjjax.core.view import DRAWN
from mjjax.learn.dataset import Dataset, planes_of, target_file
from mjjax.learn.sources import from_play, from_records, parts_folder
from mjjax.mcr.rules import win_of
from mjjax.nets.resnet import ResNetConfig
from mjjax.store.network import Network


@pytest.fixture(scope="module")
def data(plain_games, tmp_path_factory):
    """Eighty games; the last forty repeat the first."""
    path = tmp_path_factory.mktemp("records") / "games.txt"
    path.write_text("".join(game.text for game in plain_games[:40]) * 2)
    return from_records([path], pytest.fail)


def test_our_format_round_trips_and_is_compact(data, tmp_path):
    data.save(tmp_path / "set.npz")
    loaded = Dataset.load(tmp_path / "set.npz")
    assert same((loaded.rows, loaded.deals), (data.rows, data.deals))
    assert loaded.digest == data.digest
    assert sum(leaf.nbytes for leaf in jax.tree.leaves(data.rows)) / len(data) < 256


def test_games_are_numbered_across_batches(plain_games, tmp_path):
    (tmp_path / "games.txt").write_text("".join(game.text for game in plain_games) * 2)
    data = from_records([tmp_path / "games.txt"], pytest.fail)
    assert np.bincount(data.rows.game).tolist() == [len(game.rows) for game in plain_games] * 2


def test_the_split_shares_no_game_even_one_given_twice(data):
    training, validation = (set(data.rows.game[part] % 40) for part in data.split(0.1))
    assert 2 <= len(validation) <= 8
    assert training == set(range(40)) - validation


def test_kdens3s_format_is_written_and_read(data, plain_games, tmp_path):
    data.save(tmp_path / "cooked.npz", "kdens3")
    expected = [r for game in plain_games[:40] for r in sorted(game.rows, key=lambda r: r.seat)] * 2
    with np.load(tmp_path / "cooked.npz") as stored:
        assert {n: stored[n].dtype for n in stored} == {
            "obs": np.int8,
            "mask": bool,
            "act": np.int16,
        }
        assert same(stored["obs"], np.stack([row.planes for row in expected]))
    cooked = Dataset.load(tmp_path / "cooked.npz")
    assert same(cooked.rows[1:3], data.rows[1:3])
    assert same(planes_of(MCR.layout("kdens3"), cooked.rows.view[:50])[49], expected[49].planes)
    training, validation = (set(data.rows.game[part]) for part in cooked.split(0.1))
    assert not training & validation
    with pytest.raises(InputError, match="holds kdens3's planes"):
        cooked.check_network(Network.new(MCR, ResNetConfig("default", 4, 1, hidden=8)))


@pytest.mark.parametrize("name", ["official_sample", "botzone_logs_as_data", "judge_games_300"])
def test_kdens3s_own_preprocessing_is_reproduced(mcr_data, name, tmp_path):
    data = from_records([mcr_data / f"{name}.txt"], pytest.fail)
    data.save(tmp_path / "ours.npz", "kdens3")
    ours, theirs = (
        dict(np.load(tmp_path / "ours.npz")),
        dict(np.load(mcr_data / f"{name}.cooked.npz")),
    )
    # Their mask misses a win that needs the fourth tile and is self-drawn.
    fourth = jax.vmap(win_of)(data.rows.view).fourth_tile & (data.rows.view.phase == DRAWN)
    theirs["mask"][:, 1] |= ours["mask"][:, 1] & fourth
    assert same(ours, theirs)


def test_wrong_files_are_refused(data, tmp_path):
    data.save(tmp_path / "set.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "set.npz").read_bytes()[:5000])
    (tmp_path / "notes.txt").write_text("precious")
    np.savez(tmp_path / "pickled.npz", obs=np.array([print]), mask=[0], act=np.array([print]))
    for name in ("cut.npz", "notes.txt", "pickled.npz", "absent.npz"):
        with pytest.raises(InputError, match="cannot load a training set"):
            Dataset.load(tmp_path / name)
    with pytest.raises(InputError, match="not a training set"):
        target_file(tmp_path / "notes.txt", None)
    assert target_file(tmp_path / "set.npz", None) == tmp_path / "set.npz"


def test_playing_a_set_resumes_from_its_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(self_play, "lanes_for", lambda *_: 2)  # so a batch has 32 games
    make, seen = partial(from_play, MCR, load_player("random"), 70), []

    def stop(done, total):
        if done > 40:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), parts_folder(tmp_path / "set.npz", {}) as parts:
        make(progress=stop, parts=parts)
    with parts_folder(tmp_path / "set.npz", {}) as parts:
        resumed = make(progress=lambda done, total: seen.append(done), parts=parts)
    assert (seen[0], seen[-1], resumed.digest) == (32, 70, make().digest)
    assert not list(tmp_path.iterdir())
