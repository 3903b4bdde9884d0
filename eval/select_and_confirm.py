"""Picks the best of some candidates in a tournament, then measures it on walls it has not met.

    python eval/select_and_confirm.py --game mcr --candidates runs/a runs/b/best runs/a+runs/b

The winner of a tournament was partly lucky in it, so the figure to publish is the duel's.
"""

from pathlib import Path

from mjjax import use_machine
from mjjax.arena.terms import Terms
from mjjax.arena.tournament import tournament
from mjjax.cli import run_script
from mjjax.cli.output import note, print_summary, progress
from mjjax.games import game_named


def main(
    candidates: list[str],
    game: str = "mcr",
    baseline: str | None = None,
    seats: int = 40_000,
    seed: int = 0,
    out: Path = Path("runs/selection"),
) -> None:
    use_machine()
    played = game_named(game)
    baseline = baseline or f"rule:{played.teacher}"
    field = {spec: spec for spec in [*candidates, baseline]}
    with progress("selecting") as show:
        ranking = tournament(played, field, Terms(seats, seed), out / "select", show, note)
    print_summary(ranking)

    best = next(spec for spec in ranking.players if spec in candidates)
    pair, terms = {best: best, "baseline": baseline}, Terms(seats, seed + 1, duel=True)
    with progress("confirming") as show:
        print_summary(tournament(played, pair, terms, out / "confirm", show, note))


if __name__ == "__main__":
    run_script(main)
