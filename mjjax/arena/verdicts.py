"""Whether a replayed game holds up, and if not, where and why."""

from typing import Any, NamedTuple

from ..core.game import Game
from ..core.record import (
    ACTION,
    ANSWER_LINE,
    ANSWERS,
    LINE,
    SEAT,
    TAKER,
    Record,
)
from ..core.turns import fault_payments
from .scripts import CUT_SHORT, ENDED, ILLEGAL_CLAIM, ILLEGAL_MOVE


class Verdict(NamedTuple):
    file: str
    game: str  # its name in the file, if it has one
    ok: bool
    scores: list[int] | None  # the engine's own, if the game reached an end
    fan: int | None
    error: str | None  # names the file, the line and the cause


def ending(replay: Any) -> list[Any]:
    """What `judge` needs, as Python's numbers, or as lists of them for a batch."""
    state = replay.state
    fields = replay.status, replay.played, state.table.draws.sum(-1), state.rewards.astype(int)
    return [field.tolist() for field in (*fields, state.outcome.fan)]


def judge(
    game: Game,
    record: Record,
    status: int,
    played: int,
    draws: int,
    scores: list[int],
    fan: int,
) -> Verdict:
    def refuse(line: int, cause: str, offender: int | None = None) -> Verdict:
        verdict = refused(record.file, record.name, line, cause)
        if offender is not None:
            charged = fault_payments(game.make().rules, record.context, offender)
            return verdict._replace(scores=charged.tolist(), fan=0)
        return verdict._replace(scores=scores, fan=fan) if status == ENDED else verdict

    if status == ILLEGAL_CLAIM:
        turn = record.turns[played - 1].tolist()
        claim = game.describe_action(turn[ANSWERS + turn[TAKER]])
        return refuse(
            turn[ANSWER_LINE], f"seat {turn[TAKER]} may not {claim} on turn {played}", turn[TAKER]
        )
    if played < len(record.turns):
        turn = record.turns[played].tolist()
        move = game.describe_action(turn[ACTION])
        if status == ILLEGAL_MOVE:
            return refuse(
                turn[LINE], f"seat {turn[SEAT]} may not {move} on turn {played + 1}", turn[SEAT]
            )
        why = "after the game has ended" if status == ENDED else "out of turn, or without a draw"
        return refuse(turn[LINE], f"seat {turn[SEAT]} tries to {move} {why}")
    if record.forfeit:
        seat, why = record.forfeit
        return refuse(record.last_line, f"seat {seat} forfeited the game ({why})", seat)
    if status == CUT_SHORT:
        return refuse(record.last_line, "the record ends before the game does")
    if draws != record.draws:
        return refuse(record.last_line, "the record draws a tile after the game has ended")
    if (scores, fan) != (list(record.scores), record.fan):
        recorded = f"{record.fan} fan and scores {list(record.scores)}"
        return refuse(record.last_line, f"the record has {recorded}, the engine {fan} and {scores}")
    return Verdict(record.file, record.name, True, scores, fan, None)


def refused(file: str, name: str, line: int, cause: str) -> Verdict:
    game = f"game {name:.40}: " if name else ""
    return Verdict(file, name, False, None, None, f"{file}:{line}: {game}{cause}")
