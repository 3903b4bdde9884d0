"""The platform's match logs, and single games as short events."""

from collections.abc import Iterator, Sequence
from functools import partial
from statistics import multimode
from typing import Any

import numpy as np

from ..core import moves
from ..core.record import ACTION, TIMED_OUT, Record, Unreadable
from ..core.tiles import DEALT, SEATS
from ..core.transcript import Transcript, attempt, parse_seat, player_names
from ..core.turns import NOBODY
from . import actions
from .history import MOST_GAMES
from .notation import TILE_NAMES, WILD, parse_platform_tile, parse_tiles
from .rules import BASES, DRAWS, following, new_context, receipt
from .switches import Switches, parse_switches

_WILD_DISCARD = actions.FIRST_DISCARD + WILD
_OWN_KONGS = {"an": moves.CONCEALED_KONG, "bu": moves.ADDED_KONG}
_WINDOWS: dict[str | None, tuple[int, ...]] = {
    "peng": (moves.PUNG, moves.EXPOSED_KONG),
    "chi": (moves.CHOW,),
}
_WINDOWS[None] = _WINDOWS["peng"] + _WINDOWS["chi"]
_OWN_VERBS = {
    "discard": moves.DISCARD,
    "closed_kong": moves.CONCEALED_KONG,
    "add_kong": moves.ADDED_KONG,
}
_CLAIM_VERBS = {"peng": moves.PUNG, "open_kong": moves.EXPOSED_KONG}


class HangzhouTranscript(Transcript):
    game, tile_names = "hangzhou", TILE_NAMES

    def encode(self, kind: int, tile: int, claimed: int) -> int:
        return actions.encode(kind, tile, claimed)

    def wall_place(self, seat: int, taken: int, draws: int) -> int:
        if draws == DRAWS:
            raise ValueError(f"the game has more than {DRAWS} draws")
        return DEALT * seat + taken if taken < DEALT else SEATS * DEALT + draws

    def move_timed_out(self, seat: int) -> None:
        # The next seat draws at once after a wild, and the platform then names it in the timeout.
        if self.drawer == seat and self._turns and self._turns[-1][ACTION] == _WILD_DISCARD:
            self._turns[-1][TIMED_OUT] = True
        super().move_timed_out(seat)

    def chi(self, seat: int, own: Sequence[int]) -> None:
        """A chi with these two of the seat's own tiles."""
        low, middle, high = sorted([*own, self.offer])
        if (low + 1, high - 1) != (middle, middle):
            raise ValueError(f"seat {seat}'s chi is not a run with the discard")
        self.claim(seat, moves.CHOW, middle)


def read_json(
    value: Any, file: str, line: int, rules: Sequence[str]
) -> Iterator[Record | Unreadable]:
    game, switches = HangzhouTranscript(file, "", line), parse_switches(rules)
    if isinstance(value, dict) and "hands" in value:
        yield attempt(game, lambda: _read_short_events(game, value, switches))
    elif isinstance(value, dict) and "blocks" in value:
        found = attempt(game, lambda: _read_match(value, file, line, switches))
        yield from [found] if isinstance(found, Unreadable) else found


def _read_match(
    match: dict[str, Any], file: str, line: int, switches: Switches
) -> list[Record | Unreadable]:
    rounds: dict[int, dict[str, Any]] = {}  # each deal's first block, with the events of them all
    for block in match["blocks"]:
        first = rounds.setdefault(int(block["round_no"]), {**block, "events": []})
        first["events"] += block["events"] or []
    games = max([*rounds, len(match.get("rounds") or [])])
    if min(rounds, default=0) < 1 or games > MOST_GAMES:
        raise ValueError(f"a match has rounds numbered from 1 to at most {MOST_GAMES}")

    stated = match.get("rules", {})  # our own logs have them
    fresh = context = new_context(games)._replace(switches=switches.changed(stated))
    found: list[Record | Unreadable] = []
    for number in range(min(rounds), max(rounds) + 1):
        game = HangzhouTranscript(file, f"round {number}", line)
        game.context = context._replace(game=np.int32(number - 1))
        game.players = player_names(match.get("seats"))
        earlier = [record for record in found if isinstance(record, Record)]
        follows, whole = bool(found) and isinstance(found[-1], Record), len(earlier) == number - 1
        record = attempt(game, partial(_read_round, game, rounds.get(number), follows, whole))
        found.append(record)
        if isinstance(record, Record):
            winner = np.argmax(record.scores) if record.fan else NOBODY
            context = following(record.context, fresh, winner, np.array(record.scores, np.int32))
    base = _implied_base([record for record in found if isinstance(record, Record)])
    return [
        r._replace(context=r.context._replace(base=base)) if isinstance(r, Record) else r
        for r in found
    ]


def _implied_base(records: list[Record]) -> np.int32:
    """A log does not state its base score: this is the one that most wins imply, or the least."""
    won = [record for record in records if record.fan > 0]
    bases = [max(r.scores) // int(receipt(r.fan, r.context, np.argmax(r.scores))) for r in won]
    return np.int32(min(multimode(base for base in bases if base in BASES), default=1))


def _read_round(
    game: HangzhouTranscript, block: dict[str, Any] | None, follows: bool, whole: bool
) -> Record:
    """`follows` says that the round before was read, and `whole` that all the earlier ones were."""
    if block is None:
        raise ValueError("the round is missing from the log")
    dealer = parse_seat(block["dealer"])
    if follows and dealer != game.context.dealer:
        raise ValueError(f"seat {dealer} deals, but seat {game.context.dealer} should")
    game.context = game.context._replace(dealer=np.int32(dealer))
    hands = [[parse_platform_tile(name) for name in hand] for hand in block["start_hands"]]
    first_draw = hands[dealer].pop()
    for seat, hand in enumerate(hands):
        game.deal(parse_seat(seat), hand)
    game.draw(dealer, first_draw)
    events = iter(block["events"])
    for event in events:
        data = event.get("data") or {}
        if event["type"] == "round_ended":
            if not data["draw"]:
                game.move(parse_seat(event["seat"]), moves.WIN)
            record = game.finish(data["scores"], 0 if data["draw"] else data["fan"])
            _check_ending(list(events), (game.context.scores + record.scores).tolist(), whole)
            return record
        if event["type"] == "forfeit":
            return game.finish(data["scores"], 0, (parse_seat(event["seat"]), "an illegal action"))
        if event["type"] != "pass":
            _apply(game, event["type"], parse_seat(event["seat"]), event.get("tile"), data)
    raise ValueError("the log stops before the round ends")


def _check_ending(events: list[dict[str, Any]], totals: list[int], whole: bool) -> None:
    """Checks what follows the end of a round."""
    for event in events:
        if event["type"] not in ("game_ended", "pass", "timeout"):
            raise ValueError(f"{event['type']!r:.40} comes after the round has ended")
        final = (event.get("data") or {}).get("final_scores", totals)
        if whole and final != totals:
            raise ValueError(
                f"the final scores are {final!r:.60}, but the rounds add up to {totals}"
            )


def _apply(game: HangzhouTranscript, kind: str, seat: int, name: str, data: dict[str, Any]) -> None:
    if kind == "timeout" and data["kind"] == "response":
        game.answer_timed_out(seat, _WINDOWS[data.get("window")])
    elif kind == "timeout":
        game.move_timed_out(seat)
    elif kind == "tile_drawn":
        game.draw(seat, parse_platform_tile(name))
    elif kind == "tile_discarded":
        game.move(seat, moves.DISCARD, parse_platform_tile(name))
    elif kind == "chi":
        tiles = [parse_platform_tile(own) for own in data["tiles"]]
        tiles.remove(parse_platform_tile(name))
        game.chi(seat, tiles)
    elif kind == "peng" or (kind == "gang" and data["kind"] == "ming"):
        game.claim(
            seat, moves.PUNG if kind == "peng" else moves.EXPOSED_KONG, parse_platform_tile(name)
        )
    elif kind == "gang":
        game.move(seat, _OWN_KONGS[data["kind"]], parse_platform_tile(name))
    else:
        raise ValueError(f"unknown event {kind!r:.40}")


def _read_short_events(
    game: HangzhouTranscript, found: dict[str, Any], switches: Switches
) -> Record:
    """Reads `hands`, `dealer`, `base`, `rules`, `result` and `events` such as "2 discard 5p"."""
    if found.get("base", 1) not in BASES:
        raise ValueError(f"the base must be a whole number from 1 to {BASES[-1]}")
    game.context = new_context()._replace(
        switches=switches.changed(found.get("rules", {})),
        base=np.int32(found.get("base", 1)),
        dealer=np.int32(parse_seat(found["dealer"])),
    )
    for seat, hand in enumerate(found["hands"]):
        game.deal(parse_seat(seat), parse_tiles(hand))
    for event in found["events"]:
        name, verb, *rest = event.lower().split()
        seat, tiles = parse_seat(name), parse_tiles("".join(rest))
        if verb == "draw":
            game.draw(seat, *tiles)
        elif verb == "chi":
            game.chi(seat, tiles)
        elif verb in _CLAIM_VERBS:
            game.claim(seat, _CLAIM_VERBS[verb], *tiles)
        else:
            game.move(seat, _OWN_VERBS[verb], *tiles)
    result = found["result"]
    if result["winner"] is not None:
        game.move(parse_seat(result["winner"]), moves.WIN)
    return game.finish(result["scores"], result["fan"])
