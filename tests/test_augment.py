import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import HANGZHOU, MCR, masks, replay, same
from plain_hangzhou import PlainMatch

from mjjax.arena.reading import read_games
from mjjax.arena.referee import referee
from mjjax.arena.rows import Rows
from mjjax.core.moves import WIN
from mjjax.core.tiles import one
from mjjax.core.trees import select
from mjjax.learn import cooked
from mjjax.learn.augment import draw_renaming, rename_exactly, rename_row
from mjjax.learn.dataset import planes_of
from mjjax.mcr import rules
from mjjax.mcr.notation import parse_tiles, tile_set

SYMMETRIES = MCR.symmetries()
ALL = jax.tree.map(lambda leaf: jnp.asarray(leaf).reshape(72, -1), SYMMETRIES.renamings)


def renamed(rename, rows, renaming, symmetries=SYMMETRIES):
    return jax.device_get(jax.jit(jax.vmap(lambda row: rename(symmetries, row, renaming)))(rows))


def differs(first, second):
    by_leaf = jax.tree.map(lambda a, b: (a != b).reshape(len(a), -1).any(1), first, second)
    return np.any(jax.tree.leaves(by_leaf), 0)


def as_cooked(rows):
    planes = np.asarray(jax.jit(lambda v: planes_of(MCR.layout("kdens3"), v))(rows.view))
    return rows._replace(view=np.packbits(planes.reshape(len(planes), -1), axis=1))


def test_renaming_rows_equals_observing_the_renamed_games(plain_games, tmp_path):
    """Suits move on by one, ranks are reflected and dragons rotate, in the record's own text."""
    names = {f"{a}{r}": f"{b}{10 - r}" for a, b in ("WT", "TB", "BW") for r in range(1, 10)}
    names |= {"J1": "J2", "J2": "J3", "J3": "J1"}
    text = "".join(game.text for game in plain_games[:150] if game.fan < 88)
    (tmp_path / "a.txt").write_text(text)
    lines = (" ".join(names.get(word, word) for word in line.split()) for line in text.split("\n"))
    (tmp_path / "b.txt").write_text("\n".join(lines))
    (before, rows), (after, expected) = replay(tmp_path / "a.txt"), replay(tmp_path / "b.txt")
    exact = np.array([verdict.ok for verdict in after])
    assert len(before) * 0.9 < exact.sum()
    rows = select(rows, exact[rows.game])._replace(game=expected.game)

    renaming = select(jax.tree.map(jnp.asarray, SYMMETRIES.renamings), (3, 1, 3))
    for before, after in ((rows, expected), (as_cooked(rows), as_cooked(expected))):
        found = renamed(rename_row, before, renaming)
        assert same(found._replace(mask=0), after._replace(mask=0))
        assert set(np.nonzero(masks(found) != masks(after))[1]) == {WIN}
        found = renamed(rename_exactly, before, renaming)
        kept = differs(found.view, after.view)
        assert same(select(found, ~kept), select(after, ~kept))
        assert same(select(found, kept), select(before, kept))
        assert 0 < kept.mean() < 0.1


@pytest.mark.parametrize(
    ("hand", "win"),
    [
        ("B123 B345 T456 B88 J33", "B8"),
        ("W123 W345 T456 W88 J11", "W8"),
        ("T234 T234 T666 T88 J22", "T8"),
    ],
)
def test_by_default_no_renaming_gives_a_wrong_win(hand, win):
    """With a melded chow, these are worth eight only as Reversible Tiles or All Green."""
    view, first = MCR.make().view(MCR.make().init(jax.random.key(0))), parse_tiles(hand)[0]
    melds = view.melds._replace(
        kind=view.melds.kind.at[0, 0].set(3), tile=view.melds.tile.at[0, 0].set(first + 1)
    )
    tile = parse_tiles(win)[0]
    view = view._replace(
        hand=jnp.asarray(tile_set(hand) - sum(one(first + step) for step in range(3))),
        melds=melds._replace(made_at=melds.made_at + 1),
        phase=jnp.int32(3),
        turn=jnp.int32(2),
        tile=jnp.int32(tile),
        river=view.river.at[:3].set(np.uint8([4 * first + 3, 4 * 28, 4 * tile + 2])),
    )
    mask = legal_mask(view)
    row = Rows(view, jnp.packbits(mask), jnp.int16(WIN * mask[WIN]), jnp.int32(0))
    wrong = {}
    for rename in (rename_row, rename_exactly):
        rows = jax.vmap(lambda renaming, f=rename: f(SYMMETRIES, row, renaming))(ALL)
        truth = np.array([legal_mask(select(rows.view, number)) for number in range(72)])
        wrong[rename] = (truth != masks(rows)).any(1).sum()
        bits = row._replace(view=jnp.packbits(MCR.layout("kdens3").observe(view)))
        from_bits = jax.vmap(lambda renaming, f=rename, b=bits: f(SYMMETRIES, b, renaming))(ALL)
        assert same(from_bits.mask, rows.mask)
        assert same(
            jax.vmap(cooked.planes)(from_bits.view), planes_of(MCR.layout("kdens3"), rows.view)
        )
    assert wrong[rename_exactly] == 0 < wrong[rename_row]


legal_mask = jax.jit(rules.legal_mask)


def test_renamings_come_with_the_recipes_chances():
    keys = jax.random.split(jax.random.key(0), 40_000)
    tiles = jax.vmap(lambda key: draw_renaming(SYMMETRIES, key, (0.8, 0.5, 0.5)).tiles)(keys)
    for part, expected in (
        (tiles[:, 4:27:9], [0.2] + [0.16] * 5),
        (tiles[:, :1] % 9, [0.5, 0.5]),
        (tiles[:, 31:], [0.5] + [0.1] * 5),
        (tiles[:, 27:31], [1]),
    ):
        shares = np.unique(part, axis=0, return_counts=True)[1] / len(keys)
        np.testing.assert_allclose(shares, expected, atol=0.01)


def test_hangzhous_renamings_are_exact(tmp_path):

    (tmp_path / "logs.json").write_text("\n".join(json.dumps(PlainMatch(s).log) for s in range(12)))
    records = list(read_games([tmp_path / "logs.json"], ["report"]))
    symmetries = HANGZHOU.symmetries()
    renaming = select(symmetries.renamings, (4, 1, 1))

    def rename(record):
        turns = record.turns.copy()
        turns[:, [1, 7, 8, 9, 10]] = renaming.actions[turns[:, [1, 7, 8, 9, 10]]]
        return record._replace(wall=renaming.tiles[record.wall].astype(np.int8), turns=turns)

    (_, before), (verdicts, after) = (next(referee(r)) for r in (records, map(rename, records)))
    assert all(verdict.ok for verdict in verdicts)
    on_device = jax.tree.map(jnp.asarray, renaming)
    found = renamed(rename_exactly, before["hangzhou"].rows, on_device, symmetries)
    assert same(found, after["hangzhou"].rows)
