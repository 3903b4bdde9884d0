"""Pictures, and the two pages in a real browser."""

import json
import re
import shutil
import sys
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from xml.etree import ElementTree

import jax
import numpy as np
import pytest
from helpers import HANGZHOU, MCR
from plain_hangzhou import PlainMatch
from plain_mcr import PlainGame
from playwright.sync_api import sync_playwright

import mjjax
from mjjax.arena.reading import read_games
from mjjax.arena.referee import step_through
from mjjax.cli import main
from mjjax.core import moves, turns
from mjjax.mcr.notation import parse_tiles
from mjjax.nets.resnet import ResNetConfig
from mjjax.store.network import Network
from mjjax.viewer import faces
from mjjax.viewer.captions import opinion
from mjjax.viewer.dialects import DIALECTS
from mjjax.viewer.picture import Picture
from mjjax.viewer.scene import open_scene, seat_scene
from mjjax.viewer.server import Parlour, Server

HOSTILE = "</script><img src=x>&amp;"
QUIET = "--disable-quic --disable-background-networking --disable-component-update --disable-sync"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET.split())


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(reduced_motion="reduce"), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    yield page
    page.close()
    assert not errors


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    (folder / "mcr.txt").write_text("".join(PlainGame(seed).text for seed in range(12)))
    matches = [PlainMatch(seed).log | {"seats": [{"name": HOSTILE}] * 4} for seed in range(6)]
    (folder / "hangzhou.json").write_text(json.dumps(matches))
    return folder


@pytest.fixture(scope="module")
def stepped(logs):
    found = {MCR: [], HANGZHOU: []}
    for record in read_games([logs], ["report"]):
        own = found[MCR if record.game == "mcr" else HANGZHOU]
        own.append(step_through(record, own[-1] if own else None))
    return found


def test_faces_are_those_of_each_games_tiles():
    for game, names in ((MCR, "W1 T2 B3 F4 J1 J3"), (HANGZHOU, "1m 2s 3p 4z 7z 5z")):
        shown = [DIALECTS[game.name].faces[game.tile_names.index(name)] for name in names.split()]
        assert [faces.name_of(face).partition(",")[0] for face in shown] == [
            *("1 of characters", "2 of bamboo", "3 of dots"),
            *("North wind", "Red dragon", "White dragon"),
        ]


@pytest.mark.parametrize("game", [MCR, HANGZHOU], ids=lambda game: game.name)
def test_a_picture_has_every_tile_that_its_viewer_can_see_and_no_other(game, stepped):
    for played in stepped[game]:
        for state, _ in played.decisions[::5]:
            table, seat = state.table, state.current_player
            own = seat_scene(game, turns.view_of(played.rules, table, seat), [HOSTILE + "\0"] * 4)
            everything = open_scene(game, played.rules, table)
            for place, shown in zip(sorted(own.places), everything.places):
                held = sorted(shown.hand + shown.drawn)
                assert (
                    np.bincount(held, minlength=34).tolist()
                    == turns.view_of(played.rules, table, place.seat).counts.tolist()
                )
                assert sorted(place.hand + place.drawn) == (
                    held if place.seat == seat else [-1] * len(held)
                )
                hides = game is MCR and place.seat != seat
                for kind, meld in zip(table.melds.kind[place.seat], place.melds):
                    assert (max(meld) < 0) == (hides and kind == moves.CONCEALED_KONG)
            svg = Picture(own).svg
            assert len(svg.encode()) < 60_000
            assert HOSTILE in "".join(ElementTree.fromstring(svg).itertext())
            assert re.fullmatch(r"[ -~·]*", svg)


def test_show_gives_text_and_svg():
    env = mjjax.make("hangzhou")
    state = env.init(jax.random.key(0), np.arange(136) % 34)
    lines = str(mjjax.show(env, state, seat=0)).splitlines()
    assert lines[0] == "Hangzhou, game 1 of 1, 63 to draw"
    assert lines[2].split()[1:] == ["##"] * 13
    assert lines[-2] == "    hand      1m 2m 3m 4m 5m 6m 7m 8m 9m 1p 2p 3p 4p + 1s"
    assert "##" not in str(mjjax.show(env, state))
    assert mjjax.show(env, state)._repr_svg_().count("<use") == 53
    with pytest.raises(mjjax.InputError, match="one table"):
        mjjax.show(env, jax.tree.map(lambda leaf: leaf[None], state))


@pytest.mark.parametrize("game", [MCR, HANGZHOU], ids=lambda game: game.name)
def test_a_breakdown_comes_to_the_fan(game, stepped):
    wins = [each for each in stepped[game] if each.verdict.fan]
    assert len({each.verdict.fan for each in wins}) > 2
    for each in wins:
        before, final = each.decisions[-1][0].table, each.final
        lines = DIALECTS[game.name].breakdown(before, final.table, final.outcome)
        parts = [int(worth.removeprefix("x ")) for _, worth in lines]
        assert (sum if game is MCR else np.prod)(parts) == each.verdict.fan


def test_a_claim_is_measured_after_its_best_discard():
    """A chow of W1 and a discard of J1 leave a Mixed Straight that waits on B7 alone."""
    env, wall = mjjax.make("mcr"), np.full(136, -1)
    wall[21:34] = parse_tiles("W1 B111 B222 B333 J222")
    wall[55:68] = parse_tiles("W23 T456 B89 W567 F44 J1")
    wall[wall < 0] = np.repeat(np.arange(34), 4 - np.bincount(wall[wall >= 0], minlength=34))
    state = env.step(env.init(jax.random.key(0), wall), 2)
    view, mask = jax.device_get((env.view(state), state.legal_action_mask))
    found = {each["verb"]: each for each in opinion(MCR, env.rules, view, mask, mask / 2)}
    fields = "tiles", "steps", "improving", "copies", "route"
    assert [found["Chow"][name] for name in fields] == [["m1", "m2", "m3"], 0, ["p7"], 4, ""]
    assert [found["Pass"][name] for name in fields] == [[], 1, ["m1", "p7"], 7, "Mixed Straight"]


def test_a_tables_later_games_have_its_history(stepped):
    first, second, *_ = stepped[HANGZHOU]
    assert (first.continues, second.continues) == (False, True)
    assert second.final.table.context.history.settlements.fan[0] == first.verdict.fan


def step_to_the_end(page, record):
    frames = int(page.inner_text("#count").split("/")[1])
    for _ in range(frames - 1):
        page.keyboard.press("ArrowRight")
    assert page.inner_text("#count") == f"{frames} / {frames}"
    scores = page.locator("#scores td:last-child").all_inner_texts()
    assert list(map(int, scores)) == list(record.scores)
    assert page.locator("#fans tr").count() >= (record.fan > 0)
    assert not page.inner_text("#error")


@pytest.mark.parametrize(
    ("data", "name"), [("mcr_data", "botzone_logs/030.json"), ("hangzhou_data", "real_games")]
)
def test_stepping_through_a_real_log(data, name, request, page, tmp_path):
    log, out = request.getfixturevalue(data) / name, tmp_path / "page.html"
    log = sorted(log.glob("*.json"))[-1] if log.is_dir() else log
    assert main(["view", str(log), "--out", str(out)]) == 0
    page.goto(out.as_uri())
    step_to_the_end(page, next(read_games([log])))


@pytest.mark.parametrize(
    ("file", "policy"), [("mcr.txt", "random"), ("hangzhou.json", "rule:fast-hu")]
)
def test_a_review_needs_no_network_and_keeps_names_as_text(file, policy, logs, page, tmp_path):
    out, requests = tmp_path / "page.html", []
    options = f"--policy {policy} --games 2 --rules report --out".split()
    assert main(["view", str(logs / file), *options, str(out)]) == 0
    assert out.stat().st_size < 2 * 400_000
    page.on("request", lambda request: requests.append(request.url))
    page.goto(out.as_uri())
    shares = page.locator(".options td:nth-child(2)").all_inner_texts()
    assert sum(float(share[:-1]) for share in shares) == pytest.approx(100, abs=1)
    assert page.locator(".options tr.made").count() == 1
    assert page.locator(".options td:last-child .tile").count() > 0
    if file == "hangzhou.json":
        assert HOSTILE in page.inner_text("#move")
        assert HOSTILE in page.text_content("#board")
        page.click("#disagreements button")
        assert page.inner_text(".options tr.made td:nth-child(2)") == "0.0%"
    page.keyboard.press("ArrowDown")
    step_to_the_end(page, list(read_games([logs / file], ["report"]))[1])
    assert (page.locator("img").count(), requests) == (0, [out.as_uri()])


def test_a_broken_game_is_shown_up_to_its_fault(logs, tmp_path, capsys):
    log = json.loads((logs / "hangzhou.json").read_text())[0]
    log["blocks"][0]["events"][0]["seat"] ^= 1
    (tmp_path / "log.json").write_text(json.dumps(log))
    command = ["view", str(tmp_path / "log.json"), "--out"]
    assert main([*command, str(tmp_path / "page.html")]) == 0
    assert "plays after seat" in (tmp_path / "page.html").read_text()
    assert main([*command, str(tmp_path / "log.json")]) == 2
    (tmp_path / "log.json").write_text("")
    assert main([*command, str(tmp_path / "other.html")]) == 2
    assert "the file is empty" in capsys.readouterr().err


@contextmanager
def serving(*arguments, **options):
    with Server() as server:
        server.parlour = Parlour(*arguments, **options)
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("game", "against", "games"),
    [(MCR, "a network", 1), (HANGZHOU, "rule:fast-hu", 2)],
    ids=["mcr", "hangzhou"],
)
def test_playing_a_table_by_clicking(game, against, games, page, tmp_path):
    if game is MCR:
        against = str(tmp_path / "tiny.npz")
        Network.new(MCR, ResNetConfig(width=4, depth=1, hidden=8)).save(Path(against))
    with serving(game, against, against, games, seed=3) as server:
        page.goto(server.url)
        page.click("#hint")
        assert page.locator(".options tr").nth(1).inner_text().startswith("Discard")
        assert not page.locator("#record").is_visible()
        verbs = set()
        while page.wait_for_selector("body[aria-busy=false]"):
            if not (open_to := page.locator(".playable, #choices button")).count():
                break
            verbs |= set(open_to.last.text_content().split()[:1])
            open_to.last.click()
        assert verbs & {"Chow", "Pung"}
        with page.expect_download() as download:
            page.click("#record")
        scores = page.locator("#scores td:last-child").all_inner_texts()
        records = list(read_games([Path(download.value.path())]))
        assert [step_through(record).verdict.ok for record in records] == [True] * games
        assert list(map(int, scores)) == list(records[-1].scores)
        totals = [f"{sum(own):+} in all" for own in zip(*(record.scores for record in records))]
        assert game is MCR or page.locator("#scores td:nth-child(2)").all_inner_texts() == totals
        assert records[0].players == ("You", against, against, against)
        page.click("#new")
        page.wait_for_selector("body[aria-busy=false]")
        assert page.locator(".hand").last.get_attribute("data-seat") == "1"
        assert not page.locator("#record").is_visible()


def test_the_page_is_sent_no_hidden_tile_and_no_sign_of_who_was_asked():
    parlour = Parlour(HANGZHOU, "rule:fast-hu", None, 1, seed=5)
    update, moves_seen = parlour.reply("/state", {}), 0
    while update["choices"]:
        assert parlour.record is None
        for frame in update["frames"]:
            hands = dict(re.findall(r'data-seat="(\d)">(.*?)</g>', "".join(frame)))
            assert [set(re.findall("#t-(\\w+)", hands[seat])) for seat in "123"] == [{"back"}] * 3
        # Between the person's decisions, somebody is always shown on the move.
        assert all('opacity="0.16"' in "".join(frame) for frame in update["frames"][1:-1])
        moves_seen += len(update["frames"])
        move = {"turn": update["turn"], "action": update["choices"][0]["action"]}
        update = parlour.reply("/act", move)
        assert parlour.reply("/act", move)["turn"] == update["turn"]
    assert moves_seen > 20


def test_a_botzone_program_can_be_the_opponent():
    parlour = Parlour(
        MCR,
        f"botzone:{sys.executable} {Path(__file__).with_name('small_bot.py')} json kept",
        None,
        seed=1,
    )
    update = parlour.reply("/state", {})
    while update["choices"]:
        update = parlour.reply(
            "/act", {"turn": update["turn"], "action": update["choices"][0]["action"]}
        )
    assert json.loads(parlour.record)["end"] in ("HU", "HUANG")


def test_the_server_refuses_other_sites_and_bad_moves():
    with serving(MCR, "random", None) as server:

        def status(path, body, **headers):
            connection = HTTPConnection(*server.server_address)
            connection.request("POST", path, body, {"Content-Type": "application/json", **headers})
            return connection.getresponse().status

        assert server.server_address[0] == "127.0.0.1"
        assert status("/state", "{}") == 200
        assert status("/state", "{}", Host="elsewhere.example") == 403
        assert status("/new", '{"turn": 0}', **{"Content-Type": "text/plain"}) == 403
        for body in (
            '{"turn": 0, "action": 234}',
            '{"turn": 0, "action": -2}',
            "[",
            "[]",
            '{"action": []}',
        ):
            assert status("/act", body) == 400
