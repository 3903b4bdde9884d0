"""Writes a played game as a judge transcript."""

from typing import Any

from ...core import moves
from ...core.story import DRAW, TableStory
from ...core.tiles import NO_TILE, SEATS
from .. import protocol
from ..notation import TILE_NAMES


def write_record(table: TableStory) -> dict[str, Any]:
    (story,) = table.games
    announced, answers = ["INIT", "DEAL"], [["PASS"] * SEATS, ["PASS"] * SEATS]
    events, winner = iter(story.events), None
    for event in events:
        if event.kind == DRAW:
            announced.append(f"DRAW {event.seat} {TILE_NAMES[event.tile]}")
        else:
            discard = NO_TILE
            if event.kind in (moves.CHOW, moves.PUNG):
                if (following := next(events, None)) is None:
                    break  # the claimer forfeited with its discard
                discard = following.tile
            answers[-1][event.seat] = protocol.response(event.kind, event.tile, discard)
            for loser in event.outranked:
                answers[-1][loser.seat] = protocol.response(loser.kind, loser.tile)
            if event.kind == moves.WIN:
                winner = event.seat
                break
            announced.append(protocol.announcement(event.seat, event.kind, event.tile, discard))
        answers.append(["PASS"] * SEATS)
    player, end = story.forfeit or (winner, "HUANG" if winner is None else "HU")
    if story.forfeit:
        answers[-1][story.forfeit[0]] = ""
    return {
        "id": table.number,
        "players": table.names,
        "quan": int(table.context["prevalent_wind"]),
        "wall": " ".join(TILE_NAMES[tile] for tile in story.wall.tolist()),
        "events": announced,
        "responses": list(zip(*answers, strict=True)),
        "end": end,
        "player": player,
        "fan": story.fan or None,
        "scores": story.scores,
    }
