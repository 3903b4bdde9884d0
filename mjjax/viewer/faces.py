"""Tile faces of our own drawing, as SVG symbols. They use only Latin letters and digits."""

from collections.abc import Iterable

WIDTH, HEIGHT = 36, 48
BACK = "back"
_INK, _RED, _GREEN, _BLUE = "#1d2733", "#c0272d", "#17753c", "#1c56a8"
# Each rank's marks, as a column and a row of a five by five grid.
_MARKS = (
    "22",
    "20 24",
    "00 22 44",
    "00 40 04 44",
    "00 40 22 04 44",
    "10 30 12 32 14 34",
    "20 02 22 42 04 24 44",
    "00 20 40 12 32 04 24 44",
    "00 20 40 02 22 42 04 24 44",
)
_SUITS = {"m": "characters", "p": "dots", "s": "bamboo"}
WINDS = ("East", "South", "West", "North")


def _text(words: str, x: int, y: int, size: int, colour: str) -> str:
    return f'<text x="{x}" y="{y}" font-size="{size}" fill="{colour}">{words}</text>'


def _strokes(path: str, colour: str, width: float) -> str:
    style = f'fill="none" stroke="{colour}" stroke-width="{width}" stroke-linecap="round"'
    return f'<path d="{path}" {style}/>'


def _suited(suit: str, rank: int) -> str:
    if suit == "m":
        myriad = _strokes("M10 30h16M17 30q0 9-6 13M17 35h7q0 8-4 8", _RED, 2)
        return _text(str(rank), 18, 24, 23, _INK) + myriad
    spots = [(9 + 4.5 * int(at[0]), 19 + 5.5 * int(at[1])) for at in _MARKS[rank - 1].split()]
    if suit == "p":
        colour, width = _BLUE, 8.0 if rank > 1 else 20.0
        path = "".join(f"M{x:g} {y:g}h0" for x, y in spots)
    else:
        colour, width, half = _GREEN, 3.6, 3 if rank > 1 else 9
        path = "".join(f"M{x:g} {y - half:g}v{2 * half}" for x, y in spots)
    return _text(str(rank), 8, 13, 13, colour) + _strokes(path, colour, width)


_FRAME = _strokes("M9 8h18v24H9z", _BLUE, 2)
# By id: the tile's name in words, and what is on it.
_FACES = {
    **{
        f"{suit}{rank}": (f"{rank} of {name}", _suited(suit, rank))
        for suit, name in _SUITS.items()
        for rank in range(1, 10)
    },
    **{
        w[0]: (f"{w} wind", _text(w[0], 18, 29, 26, _INK) + _text("wind", 18, 43, 9, _INK))
        for w in WINDS
    },
    "red": (
        "Red dragon",
        _strokes("M9 13h18v11H9zM18 6v27", _RED, 3) + _text("red", 18, 44, 9, _RED),
    ),
    "green": (
        "Green dragon",
        _strokes("M18 7l10 13-10 13L8 20zM18 20h0", _GREEN, 3.5)
        + _text("green", 18, 44, 9, _GREEN),
    ),
    "white": ("White dragon", _FRAME + _text("white", 18, 44, 9, _BLUE)),
    "wild": (
        "White dragon, wild",
        _FRAME
        + _strokes("M18 14v12M13 17l10 6M23 17l-10 6", "#d98a00", 2.5)
        + _text("wild", 18, 44, 9, _BLUE),
    ),
}
_SLAB = f'<rect x="1" y="1" width="{WIDTH - 2}" height="{HEIGHT - 2}" rx="4" stroke="#0006" '
_BACK = _SLAB + 'fill="#d9a441"'


def ids(suits: str, dragons: str) -> tuple[str, ...]:
    """A game's 34 faces, from its order of suits and of dragons."""
    numbered = (f"{suit}{rank}" for suit in suits for rank in range(1, 10))
    return (*numbered, *(wind[0] for wind in WINDS), *dragons.split())


def name_of(face: str) -> str:
    return _FACES[face][0]


def definitions(faces: Iterable[str] = _FACES) -> str:
    """What `<use href="#t-FACE">` needs. Under the style `--hidden: 1`, backs show."""
    cover = _BACK + ' style="opacity:var(--hidden,0)" opacity="0"/>'
    groups = [f'<g id="t-{BACK}">{_BACK}/></g>']
    groups += [
        f'<g id="t-{face}" font-family="sans-serif" font-weight="700" text-anchor="middle">'
        f'{_SLAB}fill="#fffdf6"/>{_FACES[face][1]}{cover}</g>'
        for face in faces
    ]
    return f"<defs>{''.join(groups)}</defs>"
