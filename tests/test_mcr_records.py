import bz2
import gzip
import json
import lzma
import random
import re
import zipfile

import numpy as np
import pytest
from helpers import masks, replay, same

from mjjax.arena.reading import read_games
from mjjax.core import archives, json_values
from mjjax.core.errors import InputError
from mjjax.core.record import Record


@pytest.fixture(scope="module")
def text(plain_games):
    return "".join(game.text for game in plain_games[:12])


@pytest.fixture
def judge(tmp_path):
    def run(content, name="games.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return replay(tmp_path / name)

    return run


def results(outcome):
    verdicts, found = outcome
    return [(v.ok, v.scores, v.fan) for v in verdicts], found


FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "joined files with marks": lambda text: text.replace("Match", "\ufeffMatch"),
    "upper case": str.upper,
    "lower case": str.lower,
    "stray spaces": lambda text: "\n \n" + text.replace(" ", " \t ").replace("\n", "  \n\n "),
    "lost fan names": lambda text: text.replace("无番和", "???"),
    "fan names in GBK": lambda text: text.encode("gbk"),
    "no blank lines": lambda text: text.replace("\n\n", "\n").rstrip(),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_as_people_save_it(judge, text, form):
    assert same(results(judge(FORMS[form](text))), results(judge(text)))


@pytest.mark.parametrize(("suffix", "library"), [(".gz", gzip), (".bz2", bz2), (".XZ", lzma)])
def test_compressed_files(judge, text, suffix, library):
    packed = library.compress(text.encode())
    assert same(results(judge(packed, f"牌谱.txt{suffix}")), results(judge(text)))
    assert "cannot read on" in judge(packed[:-40], f"cut.txt{suffix}")[0][-1].error


def test_zips_and_folders(judge, text, tmp_path):
    folder = tmp_path / "corpus" / "inner"
    folder.mkdir(parents=True)
    with zipfile.ZipFile(folder / "data.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/data.txt", text)
        archive.writestr("data/README-en.txt", "About this data")
        archive.writestr("__MACOSX/._data.txt", b"\0\5")
    assert same(results(replay(tmp_path / "corpus")), results(judge(text)))
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="no record files"):
        replay(tmp_path / "empty")
    with pytest.raises(InputError, match="no such file"):
        replay(tmp_path / "absent.txt")


def test_a_self_drawn_win_may_name_the_wrong_tile(judge, plain_games):
    game = next(g for g in plain_games if g.fan and " Draw " in g.lines[-4])
    wrong = [*game.lines[:-3], game.lines[-3][:-2] + "J3", *game.lines[-2:]]
    assert game.lines[-3] != wrong[-3]
    assert same(results(judge("\n".join(wrong))), results(judge(game.text)))


LOG_FORMS = {
    "arrays": lambda log: json.dumps(log),
    "objects": lambda log: json.dumps({"status": "finished", "logs": log}),
    "numbers with points": lambda log: json.dumps(json.loads(json.dumps(log), parse_int=float)),
    "indented": lambda log: json.dumps(log, indent=2),
}


@pytest.mark.parametrize("form", LOG_FORMS)
def test_logs_give_the_rows_of_the_text(judge, plain_games, form):
    """So claimed tiles, kinds of kong, robbed seats and outranked claims are all inferred."""
    games = plain_games[: 300 if form == "arrays" else 20]
    outcome = judge("\n".join(LOG_FORMS[form](game.log) for game in games), "logs.json")
    assert all(verdict.ok for verdict in outcome[0])
    assert same(results(outcome), results(judge("".join(game.text for game in games))))


def test_an_outranked_claim_is_a_row_and_changes_no_hand(judge, plain_games):
    game = next(game for game in plain_games if "Peng over Chi" in game.tags)
    _, found = judge(game.text)
    chows = (found.action >= 36) & (found.action < 99)
    made = sum(line.split()[2:3] == ["Chi"] for line in game.lines)
    assert chows.sum() == game.text.count(" Chi ") > made
    assert masks(found)[np.arange(len(chows)), found.action].all()


def test_nonsense_behind_a_good_claim_is_a_pass(judge, plain_games):
    game = next(game for game in plain_games if "Peng" in game.tags)
    log = json.loads(json.dumps(game.log))
    turn = next(
        i
        for i, e in enumerate(log)
        if e.get("output", {}).get("display", {}).get("action") == "PENG"
    )
    for answer in log[turn - 1].values():
        answer["response"] = "CHI B5 F1" if answer["response"] == "PASS" else answer["response"]
    assert judge(json.dumps(log), "log.json")[0][0].ok


def first(lines, word):
    return next(number for number, line in enumerate(lines) if word in line)


def absent_tile(lines):
    held = lines[first(lines, "0 Deal")] + lines[first(lines, "Draw")]
    return next(tile for tile in ("W5", "T5", "B5", "J1", "F1") if tile not in held)


@pytest.mark.parametrize(
    ("word", "change", "cause"),
    [
        (" Play ", lambda lines: f"Player 0 Play {absent_tile(lines)}", "seat 0 may not discard"),
        (" Play ", lambda _: "Player 0 Hu W1", "seat 0 may not win"),
        (" Play ", lambda _: "Player 1 Play W1", "seat 1 plays after seat 0 has drawn"),
        (" Play ", lambda _: "Player 0 Play X9", "'X9' is not a tile"),
        (" Play ", lambda _: "Player 7 Play W1", "'7' is not a seat"),
        (" Play ", lambda _: "Player 0 Dance W1", "cannot read"),
        (" Play ", lambda _: "Player 0 Peng W1", "nothing is on offer"),
        ("1 Deal", lambda _: "Player 1 Deal W1", "13 tiles"),
        ("0 Deal", lambda _: "Player 0 Deal" + " W1" * 13, "a fifth W1"),
        ("Wind", lambda _: "Wind 4", "prevalent wind"),
        ("Score", lambda _: "Score 1 2 3 -6", "the record has"),
        ("Score", lambda _: "Score 1 2", "four scores"),
    ],
)
def test_a_broken_game_is_named_and_the_rest_are_kept(judge, plain_games, word, change, cause):
    before, broken, after = plain_games[:3]
    lines, number = list(broken.lines), first(broken.lines, word)
    lines[number] = change(lines)
    lines = lines[: number + 1] + lines[-2:] if word == " Play " else lines
    verdicts, found = judge(before.text + "\n".join(lines) + "\n" + after.text)
    assert [verdict.ok for verdict in verdicts] == [True, False, True]
    assert f"games.txt:{before.text.count(chr(10)) + number + 1}: game game1: " in verdicts[1].error
    assert cause in verdicts[1].error
    assert same(found, judge(before.text + after.text)[1])


def test_a_claim_without_the_tiles_is_illegal(judge, plain_games):
    game = plain_games[0]
    number = first(game.lines, " Play ")
    tile = game.lines[number][-2:]
    seat = next(seat for seat in (1, 2, 3) if game.lines[2 + seat].count(tile) < 2)
    (verdict,), _ = judge(
        "\n".join([*game.lines[: number + 1], f"Player {seat} Peng {tile}", *game.lines[-2:]])
    )
    assert f":{number + 2}: game game0: seat {seat} may not pung {tile} on turn 1" in verdict.error
    assert verdict.scores == [-30 if other == seat else 10 for other in range(4)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("name,score\n1,2\n", "expected a Match line"),
        ("Match a\nWind 0\n", "ends before the game's Score"),
        ('[{"output": ', "cut-off JSON"),
        ('{"players": []}', "not a Mahjong log"),
        ("[]", "stops before the match is finished"),
        pytest.param("[" * 100_000, "too deep", id="deep"),
        (b"\x89PNG\r\n\x1a\n\0\xff", "not UTF-8 text"),
    ],
)
def test_wrong_files_get_a_cause(judge, content, cause):
    (verdict,), _ = judge(content)
    assert cause in verdict.error


@pytest.mark.parametrize(
    ("template", "pattern"),
    [
        ("A\n502 Bad Gateway\nB\n", [True, False, True]),
        ("cut\n\nA\nB", [False, True, True]),
        ("A\ncut\nB\ncut", [True, False, True, False]),
        ("\ufeffA\n\ufeffB", [True, True]),
        ("AB", [True, True]),
        ("# my logs\nA\nB\n", [False, True, True]),
        ("[A,\nB]", [True, True]),
    ],
)
def test_damage_between_logs_loses_no_other(judge, plain_games, template, pattern):
    parts = {"A": json.dumps(plain_games[0].log), "B": json.dumps({"logs": plain_games[1].log})}
    parts["cut"] = parts["B"][:3000]
    content = re.sub(r"\bcut\b|A|B(?!ad)", lambda found: parts[found[0]], template)
    assert [verdict.ok for verdict in judge(content, "logs.json")[0]] == pattern


def test_a_long_file_of_logs_is_read_in_pieces(judge, plain_games, monkeypatch):
    monkeypatch.setattr(json_values, "LONGEST_LINE", 200_000)
    lines = [json.dumps(game.log) for game in plain_games[:60]]
    lines[20:21] = ["junk"] * 200_000
    verdicts, _ = judge("\n".join([*lines, "{"]), "logs.jsonl")
    assert [v.ok for v in verdicts] == [True] * 20 + [False] + [True] * 39 + [False]
    assert f":{len(lines) + 1}: " in verdicts[-1].error


def test_an_answer_that_the_judge_would_not_ignore_is_an_error(judge, plain_games):
    log = json.loads(json.dumps(plain_games[0].log))
    log[5]["2"]["response"] = "HU"
    assert "entry 6: seat 2's answer 'HU'" in judge(json.dumps(log), "log.json")[0][0].error


def test_an_endless_line_is_refused(judge, monkeypatch):
    monkeypatch.setattr(archives, "LONGEST_LINE", 1000)
    assert "longer than the limit" in judge("x" * 5000)[0][0].error


def test_damage_never_raises_or_passes_for_another_result(judge, plain_games):
    rng, texts = random.Random(0), []
    for game in plain_games[:400]:
        lines = list(game.lines)
        place, other = rng.sample(range(6, len(lines)), 2)
        lines[place : place + 1] = rng.choice(
            [[], [lines[place]] * 2, [lines[other]], [lines[place][:-4]]]
        )
        texts.append("\n".join(lines) + "\n")
    verdicts = [verdict for verdict in judge("".join(texts))[0] if verdict.game]
    assert len(verdicts) == 400
    assert sum(verdict.ok for verdict in verdicts) < 20
    assert all(v.scores == game.scores for v, game in zip(verdicts, plain_games) if v.ok)


def test_damaged_logs_never_raise(plain_games, tmp_path):
    rng, logs = random.Random(0), []
    for game in plain_games[:300]:
        log = json.loads(json.dumps(game.log))
        node = log
        while (
            isinstance(
                node[key := rng.choice(list(node) if isinstance(node, dict) else range(len(node)))],
                dict | list,
            )
            and rng.random() < 0.85
        ):
            node = node[key]
        node[key] = rng.choice([None, 7, "W1", [], {}, 1e999, -1])
        logs.append(json.dumps(log))
    (tmp_path / "logs.jsonl").write_text("\n".join(logs))
    found = list(read_games([tmp_path / "logs.jsonl"]))
    assert len(found) == 300
    assert 50 < sum(isinstance(record, Record) for record in found) < 280
