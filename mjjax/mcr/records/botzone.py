"""Botzone's match logs, and judge transcripts that hold the same turns in a flatter form."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...core import moves
from ...core.record import Record, Unreadable
from ...core.tiles import NO_TILE, SEATS
from ...core.transcript import attempt, parse_seat, player_names
from ..notation import TILE_NAMES, TILES, parse_tile
from ..rules import DRAWS, OWN_WALL
from .transcript import McrTranscript

_ANSWERS = {"HU": moves.WIN, "PENG": moves.PUNG, "GANG": moves.EXPOSED_KONG, "CHI": moves.CHOW}
_OWN_MOVES = {"PLAY": moves.DISCARD, "BUGANG": moves.ADDED_KONG, "ANGANG": moves.CONCEALED_KONG}


class _Announcement(NamedTuple):
    action: str
    seat: int
    tiles: list[str]  # a chow's middle tile, then the tile drawn, discarded or declared


def read_json(value: Any, file: str, line: int, _: Sequence[str]) -> Iterator[Record | Unreadable]:
    game = McrTranscript(file, "", line)
    game.players = player_names(isinstance(value, dict) and value.get("players"))
    if isinstance(value, dict) and "responses" in value:
        yield attempt(game, lambda: _read_transcript(game, value))
    elif isinstance(value, list) or (isinstance(value, dict) and "logs" in value):
        yield attempt(game, lambda: _read_log(game, value))


def _read_log(game: McrTranscript, log: Any) -> Record:
    """Reads a replay page's array, or the object that holds it under `logs`."""
    entries = log["logs"] if isinstance(log, dict) else log
    if not entries or entries[-1].get("output", {}).get("command") != "finish":
        raise ValueError("the log stops before the match is finished")
    answers: list[str] = []
    for index in range(0, len(entries) - 1, 2):
        try:
            _read_entry(game, entries[index]["output"], answers)
        except ValueError as error:
            raise ValueError(f"entry {index}: {error}") from error
        answers = [str(entries[index + 1][str(seat)].get("response", "")) for seat in range(SEATS)]
    last = entries[-1]["output"]
    scores = [int(last["content"][str(seat)]) for seat in range(SEATS)]
    shown = last["display"]
    return _finish(game, shown["action"], shown.get("player"), shown.get("fanCnt"), scores, answers)


def _read_entry(game: McrTranscript, output: dict[str, Any], answers: Sequence[str]) -> None:
    shown = output["display"]
    if shown["action"] == "INIT":
        game.set_wind(int(output["content"]["0"].split()[2]))
    elif shown["action"] == "DEAL":
        for seat, hand in enumerate(shown["hand"]):
            game.deal(parse_seat(seat), [parse_tile(name) for name in hand])
    else:
        tiles = [shown[key] for key in ("tileCHI", "tile") if key in shown]
        _apply(game, _Announcement(shown["action"], parse_seat(shown["player"]), tiles), answers)


def _read_transcript(game: McrTranscript, found: dict[str, Any]) -> Record:
    """Reads an object with `wall`, `quan`, `events`, `responses` and the result."""
    wall = [parse_tile(name) for name in found["wall"].split()]
    game.name = str(found.get("id", game.name))
    game.set_wind(found["quan"])
    for seat in range(SEATS):
        game.deal(seat, wall[OWN_WALL * seat + DRAWS : OWN_WALL * (seat + 1)][::-1])
    answers: list[str] = []
    for event, *responses in zip(found["events"], *found["responses"], strict=True):
        if event not in ("INIT", "DEAL"):
            action, seat_name, *tiles = event.split()
            _apply(game, _Announcement(action, parse_seat(seat_name), tiles), answers)
        answers = [str(response) for response in responses]
    if not game.comes_from(wall):
        raise ValueError("the draws are not those of the wall")
    return _finish(game, found["end"], found["player"], found["fan"], found["scores"], answers)


def _apply(game: McrTranscript, event: _Announcement, answers: Sequence[str]) -> None:
    """`answers` are the responses that led to the event."""
    action, seat, tile = event.action, event.seat, parse_tile(event.tiles[-1])
    if action == "GANG" and game.drawer == seat:
        action = "ANGANG"
    if action == "DRAW":
        _check_answers(answers)
        game.draw(seat, tile)
    elif action in _OWN_MOVES:
        _check_answers(answers, seat, f"{action.replace('ANGANG', 'GANG')} {TILE_NAMES[tile]}")
        game.move(seat, _OWN_MOVES[action], tile)
    elif action in ("CHI", "PENG", "GANG"):
        # A chow or pung names the discard that follows it, not the tile that it takes.
        game.claim(
            seat, _ANSWERS[action], NO_TILE if action == "PENG" else parse_tile(event.tiles[0])
        )
        _note_losers(game, answers)
        if action != "GANG":
            game.move(seat, moves.DISCARD, tile)
    else:
        raise ValueError(f"unknown action {action!r:.40}")


def _check_answers(answers: Sequence[str], actor: int | None = None, move: str = "") -> None:
    """Where nobody claims, the judge accepts only passes, and the actor's own move."""
    for seat, answer in enumerate(answers):
        if " ".join(answer.upper().split()) not in ("", move if seat == actor else "PASS"):
            raise ValueError(f"seat {seat}'s answer {answer!r:.40} is not what the judge announced")


def _note_losers(game: McrTranscript, answers: Sequence[str]) -> None:
    for seat, answer in enumerate(answers):
        verb, middle, *_ = [*answer.split(), "", ""]
        if verb == "CHI" and middle in TILES:
            game.outranked(seat, moves.CHOW, TILES[middle])
        elif verb in _ANSWERS and verb != "CHI":
            game.outranked(seat, _ANSWERS[verb])


def _finish(
    game: McrTranscript, end: str, player: Any, fan: Any, scores: list[int], answers: Sequence[str]
) -> Record:
    if end == "HUANG":
        _check_answers(answers)
        return game.finish(scores, 0)
    seat = parse_seat(player)
    if end != "HU":
        answer = f" for {answers[seat]!r:.40}" if end in ("WA", "WH") else ""
        return game.finish(scores, 0, (seat, f"{end!s:.20}{answer}"))
    game.win(seat)
    _note_losers(game, answers)
    return game.finish(scores, int(fan))
