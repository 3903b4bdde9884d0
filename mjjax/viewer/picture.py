"""A scene as SVG and as text. The pages show these same drawings."""

import dataclasses
from collections.abc import Iterable
from html import escape

import jax
import numpy as np

from ..core.env import Env, State
from ..core.errors import InputError
from ..core.tiles import NO_TILE
from ..games import game_named
from . import faces
from .dialects import DIALECTS
from .faces import HEIGHT, WIDTH
from .scene import Place, Scene, open_scene, seat_scene

_MARGIN, _TOP, _BAND, _GAP = 10, 28, 118, 8
_SMALL = 0.72  # a discard's scale
_ACROSS = 2 * _MARGIN + 18 * WIDTH + 5 * _GAP  # for four kongs, a tile and a draw
VIEW_BOX = f"0 0 {_ACROSS} {_TOP + 4 * _BAND + 4}"
_GOLD = "#ffd75e"


@dataclasses.dataclass(frozen=True, repr=False)
class Picture:
    """Notebooks show it as SVG, and `print` as text."""

    scene: Scene

    @property
    def svg(self) -> str:
        used = faces.definitions(DIALECTS[self.scene.game.name].faces)
        head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{VIEW_BOX}" width="{_ACROSS}">'
        return f"{head}{used}{''.join(layers(self.scene))}</svg>"

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        names = self.scene.game.tile_names

        def listed(tiles: Iterable[int]) -> str:
            return " ".join("##" if tile == NO_TILE else names[tile] for tile in tiles)

        lines = [self.scene.status]
        for place in self.scene.places:
            held = [listed(place.hand), *(f"+ {listed([tile])}" for tile in place.drawn)]
            held += [f"[{listed(meld)}]" for meld in place.melds]
            river = [
                f"({names[t]})" if n in place.claimed else names[t]
                for n, t in enumerate(place.river)
            ]
            lines += [f"{'>' if place.moving else ' '} {place.name} ({place.note})"]
            lines += [
                f"    hand      {' '.join(held)}",
                f"    discards  {' '.join(river)}".rstrip(),
            ]
        return "\n".join(lines)


def show(env: Env, state: State, seat: int | None = None) -> Picture:
    """One table's position as a seat sees it, or by default with all hands open."""
    if np.ndim(state.current_player):
        raise InputError("show takes one table; pick it with jax.tree.map(lambda x: x[0], state)")
    game, state = game_named(env.name), jax.device_get(state)
    if seat is None:
        return Picture(open_scene(game, env.rules, state.table))
    return Picture(seat_scene(game, jax.device_get(env.view(state, seat))))


def layers(scene: Scene) -> list[str]:
    """The SVG in pieces, most of which a move leaves as they were."""
    ids = (*DIALECTS[scene.game.name].faces, faces.BACK)
    pieces = ['<rect width="100%" height="100%" rx="10" fill="#1f5c45"/>']
    pieces.append(_text(_MARGIN, 20, escape(scene.status), "#cfe6da"))
    for row, place in enumerate(scene.places):
        top = _TOP + row * _BAND
        pieces += [_heading(place, top), _hand(place, ids, top + 24), _river(place, ids, top + 77)]
    return pieces


def _text(x: int, y: int, markup: str, colour: str) -> str:
    style = f'font-family="sans-serif" font-size="15" fill="{colour}"'
    return f'<text x="{x}" y="{y}" {style}>{markup}</text>'


def _heading(place: Place, top: int) -> str:
    band = f'<rect x="4" y="{top}" width="{_ACROSS - 8}" height="{_BAND - 3}" rx="7" fill="#fff"'
    words = f'<tspan font-weight="700">{escape(place.name)}</tspan> · {escape(place.note)}'
    shade, colour = (0.16, _GOLD) if place.moving else (0.05, "#fff")
    return f'{band} opacity="{shade}"/>{_text(_MARGIN, top + 17, words, colour)}'


def _tile(face: str, x: float, extra: str = "") -> str:
    return f'<use href="#t-{face}" x="{x:g}"{extra}/>'


def _hand(place: Place, ids: tuple[str, ...], top: int) -> str:
    held = [_tile(ids[tile], WIDTH * n) for n, tile in enumerate(place.hand)]
    held += [_tile(ids[tile], WIDTH * len(place.hand) + _GAP) for tile in place.drawn]
    melds, x = [], _ACROSS - 2 * _MARGIN + _GAP
    for meld in place.melds:
        x -= WIDTH * len(meld) + _GAP
        melds += [_tile(ids[tile], x + WIDTH * n) for n, tile in enumerate(meld)]
    hand = f'<g class="hand" data-seat="{place.seat}">{"".join(held)}</g>'
    return f'<g transform="translate({_MARGIN} {top})">{hand}{"".join(melds)}</g>'


def _river(place: Place, ids: tuple[str, ...], top: int) -> str:
    pitch = min(WIDTH, int((_ACROSS - 2 * _MARGIN) / _SMALL / max(len(place.river), 1)))
    tiles = [
        _tile(ids[tile], pitch * n, ' opacity=".35"' * (n in place.claimed))
        for n, tile in enumerate(place.river)
    ]
    if place.latest:
        box = f'x="{pitch * (len(tiles) - 1)}" width="{WIDTH}" height="{HEIGHT}" rx="5"'
        tiles.append(f'<rect {box} fill="none" stroke="#ff5a3c" stroke-width="4"/>')
    return f'<g transform="translate({_MARGIN} {top}) scale({_SMALL})">{"".join(tiles)}</g>'
