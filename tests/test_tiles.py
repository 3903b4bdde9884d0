import numpy as np

from mjjax.core import suits, tiles

COUNTS = np.random.default_rng(0).integers(5, size=(200, 34))


def test_packed_arithmetic_equals_counting():
    words, taken = tiles.pack(COUNTS), np.minimum(COUNTS[::-1], 3)
    assert (tiles.unpack(words) == COUNTS).all()
    assert (tiles.size(words.T) == COUNTS.sum(1)).all()
    assert tiles.size(tiles.pack(np.full(34, 4))) == 136
    rest = tiles.without(words, tiles.pack(taken), 3)
    assert (tiles.unpack(rest) == np.maximum(COUNTS - taken, 0)).all()
    for copies in range(1, 5):
        ones = tiles.at_least(words, copies)
        assert (tiles.unpack(ones) == (COUNTS >= copies)).all()
        assert (tiles.unfold(tiles.fold(ones)) == ones).all()


def test_single_tiles():
    assert (tiles.unpack(tiles.one(np.arange(34))) == np.eye(34)).all()
    assert not tiles.one(tiles.NO_TILE).any()
    assert tiles.packed([0, 0, 2, 33]).tolist() == [0o102, 0, 0, 0o1000000]


def test_every_holding_has_its_own_row():
    words = suits.holdings()
    assert (words < suits.HONOUR_MARK).sum() == 405_350
    assert (suits.row(words) == np.arange(len(words))).all()
