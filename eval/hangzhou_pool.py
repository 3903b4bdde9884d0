"""The Hangzhou report's tournament: the twelve rule styles, and any players of your own.

    python eval/hangzhou_pool.py --player mine=runs/bc older=runs/old/best --seats 120000

Run again, it resumes. The results are in summary.json and report.html.
"""

from pathlib import Path

from mjjax import use_machine
from mjjax.arena.terms import Terms
from mjjax.arena.tournament import tournament
from mjjax.cli import run_script
from mjjax.cli.output import note, print_summary, progress
from mjjax.cli.tournaments import named_players
from mjjax.hangzhou.game import HANGZHOU
from mjjax.hangzhou.styles import STYLES


def main(
    player: tuple[str, ...] = (),
    seats: int = 40_000,
    seed: int = 0,
    out: Path = Path("runs/hangzhou-pool"),
) -> None:
    use_machine()
    pool = {style: f"rule:{style}" for style in STYLES} | named_players(player)
    with progress("games") as show:
        print_summary(tournament(HANGZHOU, pool, Terms(seats, seed), out, show, note))


if __name__ == "__main__":
    run_script(main)
