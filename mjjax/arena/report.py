"""A tournament's summary as one page that needs no script and no network."""

from collections.abc import Mapping

import jinja2

from .summary import Summary

_LABELS = {
    "mean_fan": "Mean fan",
    "self_drawn_share": "Wins self-drawn",
    "baotou_share": "Wins with baotou",
    "deal_in_rate": "Deal-ins",
    "melds": "Melds",
    "turns": "Turns",
}


def render_report(summary: Summary, specs: Mapping[str, str]) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    players = {name: s for name, s in summary.players.items() if s.same_as is None}
    reach = [0.0, *(end for s in players.values() for end in s.ci95 or ())]
    low, span = min(reach), max(reach) - min(reach) or 1.0
    cells = [abs(score) for s in players.values() for score in s.by_length.values()]
    return pages.get_template("report.html").render(
        summary=summary,
        players=players,
        specs=specs,
        labels=_LABELS,
        place=lambda score: f"{2 + 96 * (score - low) / span:.2f}%",
        shade=lambda score: f"{45 * abs(score) / (max(cells) or 1):.0f}%",
    )
