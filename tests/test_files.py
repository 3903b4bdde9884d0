"""Archives, damaged files and a full disk."""

import bz2
import gzip
import io
import json
import lzma
import random
import resource
import tarfile
import zipfile
from contextlib import contextmanager

import numpy as np
import pytest

from mjjax.arena.reading import read_games
from mjjax.cli import main
from mjjax.core.archives import fingerprint
from mjjax.core.errors import InputError
from mjjax.core.files import open_npz
from mjjax.core.record import Record
from mjjax.learn.checkpoints import Checkpoints
from mjjax.store.specs import load_network


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def taped(files, compression=""):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, content in files.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


ARCHIVES = {
    ".zip": zipped,
    ".tar": taped,
    ".TGZ": lambda files: taped(files, "gz"),
    ".tar.xz": lambda files: taped(files, "xz"),
}
COMPRESSIONS = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}


def read(folder, name, content):
    (folder / name).write_bytes(content)
    found = read_games([folder / name])
    return [r.turns.tolist() if isinstance(r, Record) else r.cause for r in found]


@pytest.fixture(scope="module")
def texts(plain_games):
    return [game.text.encode() for game in plain_games[:3]]


def test_any_packing_gives_the_clean_games(texts, tmp_path):
    clean, chance = [read(tmp_path, "clean.txt", text)[0] for text in texts], random.Random(0)
    for _ in range(40):
        packings = enumerate(zip(texts, chance.choices(list(COMPRESSIONS), k=3)))
        files = {f"牌谱/{n}.txt{end}": COMPRESSIONS[end](text) for n, (text, end) in packings}
        for end in chance.choices(list(ARCHIVES), k=chance.randint(1, 3)):
            files = {f"all{end}": ARCHIVES[end]({**files, "._junk": b"\0", "a.png": b"\0"})}
        assert read(tmp_path, *files.popitem()) == clean


@pytest.mark.parametrize("end", ARCHIVES)
def test_a_cut_off_archive_never_loses_a_game_silently(texts, tmp_path, end):
    whole = ARCHIVES[end]({f"{n}.txt": text for n, text in enumerate(texts)})
    clean = read(tmp_path, f"all{end}", whole)
    for length in range(0, len(whole), 128):
        found = read(tmp_path, f"all{end}", whole[:length])
        assert found == clean or isinstance(found[-1], str)


@pytest.mark.parametrize(
    "content", ["Match 1".encode("utf-16"), gzip.compress(b"Match 1", mtime=0)]
)
def test_a_file_that_is_not_text_gets_one_cause(tmp_path, content):
    (cause,) = read(tmp_path, "games.txt", content)
    assert "not UTF-8 text" in cause


def test_json_that_holds_no_logs_gets_one_cause_and_hides_no_damage(tmp_path):
    (tmp_path / "hands.jsonl").write_text('{"hand": "W1"}\n' * 500 + '{"hand": ')
    foreign, broken = read_games([tmp_path / "hands.jsonl"])
    assert (foreign.line, broken.line) == (1, 501)
    assert "not a Mahjong log" in foreign.cause


def test_every_foreign_entry_beside_a_log_is_named(mcr_data, tmp_path):
    log = json.dumps(json.loads((mcr_data / "botzone_logs/000.json").read_bytes())) + "\n"
    (tmp_path / "logs.jsonl").write_text(('{"log": null}\n' * 3 + log) * 2)
    found = list(read_games([tmp_path / "logs.jsonl"]))
    assert [isinstance(each, Record) for each in found] == [False, False, False, True] * 2


def test_odd_members_are_read_and_deep_archives_refused(texts, tmp_path):
    clean = [read(tmp_path, "clean.txt", text)[0] for text in texts]
    twins = zipped({"a.txt": texts[0], "b.txt": texts[1]}).replace(b"b.txt", b"a.txt")
    assert read(tmp_path, "twins.zip", twins) == clean[:2]
    with tarfile.open(
        fileobj=(stream := io.BytesIO(taped({"../a.txt": texts[0]}))), mode="a"
    ) as tar:
        link = tarfile.TarInfo("b.txt")
        link.type, link.linkname = tarfile.LNKTYPE, "../a.txt"
        tar.addfile(link)
    assert read(tmp_path, "linked.tar", stream.getvalue()) == clean[:1] * 2
    deep = zipped({"1.zip": zipped({"2.zip": zipped({"3.zip": twins})})})
    assert "limit is 3 archives" in read(tmp_path, "deep.zip", deep)[0]
    assert fingerprint([tmp_path], apart_from=tmp_path / "out")


def test_damaged_weights_are_refused_or_unchanged(tmp_path):
    network, file, chance = load_network("weights:mcr"), tmp_path / "w.npz", random.Random(0)
    network.save(file, np.float16)
    whole, refused = file.read_bytes(), 0
    for _ in range(60):
        place = chance.choice([chance.randrange(len(whole)), -chance.randrange(2, 600)])
        rest = chance.choice([b"", chance.randbytes(1) + whole[place + 1 :]])
        file.write_bytes(whole[:place] + rest)
        try:
            assert load_network(file).digest == network.digest
        except InputError:
            refused += 1
    assert refused > 40


def test_a_file_that_unpacks_past_its_limit_is_refused(tmp_path):
    np.savez_compressed(tmp_path / "large.npz", zeros=np.zeros(1000))
    with pytest.raises(ValueError, match="the limit is"):
        open_npz(tmp_path / "large.npz", 4000)


@contextmanager
def full_disk():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (16_384, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_gets_one_line_and_loses_nothing(tmp_path, capsys, caplog):
    network, file = load_network("weights:mcr"), tmp_path / "w.npz"
    state = {"weights": np.random.default_rng(0).random(100_000)}
    network.save(file)
    Checkpoints(tmp_path).save(1, state, network)
    with full_disk():
        with pytest.raises(OSError, match=r"w\.npz"):
            network.save(file)
        with pytest.raises(OSError, match="checkpoints"):
            Checkpoints(tmp_path).save(2, state, network)
        assert main(["export", "weights:mcr", "--out", str(tmp_path / "export")]) == 2
    assert capsys.readouterr().err.count("\n") == 1
    assert not any(record.exc_info for record in caplog.records)
    assert load_network(file).digest == network.digest
    step, restored = Checkpoints(tmp_path).restore()
    assert (step, restored["weights"].tolist()) == (1, state["weights"].tolist())
