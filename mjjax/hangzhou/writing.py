"""Writes a played table as the platform's match log, with the rules that it was played under."""

from typing import Any

from ..core import moves
from ..core.story import DRAW, Event, Story, TableStory
from ..core.turns import NOBODY
from .notation import PLATFORM_NAMES
from .rules import RULES

_KONGS = {moves.EXPOSED_KONG: "ming", moves.CONCEALED_KONG: "an", moves.ADDED_KONG: "bu"}
_TYPES = {DRAW: "tile_drawn", moves.DISCARD: "tile_discarded", moves.PUNG: "peng"}


def write_record(table: TableStory) -> dict[str, Any]:
    return {
        "game_id": str(table.number),
        "seats": [{"name": name} for name in table.names],
        "rules": {name: bool(on) for name, on in table.context["switches"]._asdict().items()},
        "blocks": [_block(number, story) for number, story in enumerate(table.games, 1)],
    }


def _block(number: int, story: Story) -> dict[str, Any]:
    first_draw, *events = story.events
    hands = RULES.dealt(story.wall).tolist()
    hands[story.dealer].append(first_draw.tile)
    if story.forfeit:
        ending = {"type": "forfeit", "seat": story.forfeit[0], "data": {"scores": story.scores}}
    else:
        result = {"draw": not story.fan, "fan": story.fan, "scores": story.scores}
        winner = events.pop().seat if story.fan else NOBODY
        ending = {"type": "round_ended", "seat": winner, "data": result}
    return {
        "round_no": number,
        "dealer": story.dealer,
        "start_hands": [[PLATFORM_NAMES[tile] for tile in hand] for hand in hands],
        "events": [*map(_event, events), ending],
    }


def _event(event: Event) -> dict[str, Any]:
    if event.kind == moves.CHOW:
        own = [tile for tile in range(event.tile - 1, event.tile + 2) if tile != event.offer]
        names = [PLATFORM_NAMES[tile] for tile in (*own, event.offer)]
        return {"type": "chi", "seat": event.seat, "tile": names[-1], "data": {"tiles": names}}
    shown = {"seat": event.seat, "tile": PLATFORM_NAMES[event.tile]}
    if event.kind in _KONGS:
        return {"type": "gang", **shown, "data": {"kind": _KONGS[event.kind]}}
    return {"type": _TYPES[event.kind], **shown}
