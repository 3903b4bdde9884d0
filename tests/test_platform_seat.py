import numpy as np
import pytest
from helpers import same
from plain_hangzhou import PlainMatch

from mjjax.deploy.platform_seat import PlatformSeat
from mjjax.hangzhou import actions, rules

HAND = ["1w", "2w", "3w", "3w", "5b", "7b", "9b", "1t", "4t", "7t", "东", "南", "白"]


class Preferring:
    """An agent that takes the first of its favourites that it may, or else the last action."""

    def __init__(self, *favourites):
        self.favourites, self.forgotten = favourites, 0

    def copy(self):
        return self

    def act(self, view, allowed=True):
        legal = np.flatnonzero(rules.legal_mask(view) & allowed).tolist()
        return next((action for action in self.favourites if action in legal), legal[-1])

    def took(self, view, action):
        self.forgotten += action is None


def event(kind, seat, tile="", seq=None, **data):
    return {"type": kind, "seat": seat, "tile": tile, "seq": seq, "data": data or None}


def offered(agent):
    seat = PlatformSeat(agent, 1, games=8)
    seat.start_game(0, HAND)
    seat.feed(event("tile_discarded", 0, "3w", seq=5))
    return seat


def test_each_claim_waits_for_its_window():
    chi = {"action": "chi", "tile": "3w", "tiles": ["1w", "2w"]}
    seat = offered(Preferring(actions.FIRST_CHI + 2))
    assert [seat.act(phase) for phase in ("draw", "response_peng", "response_chi")] == [
        {"action": "pass"},
        {"action": "pass"},
        chi,
    ]
    seat = offered(Preferring(actions.PENG, actions.FIRST_CHI + 2))
    assert seat.act("response_peng") == {"action": "peng", "tile": "3w"}
    assert seat.act("response_chi") == chi  # the peng was too late
    with pytest.raises(ValueError, match="nothing to do in 'settled'"):
        seat.act("settled")


def test_a_request_that_came_too_late_leaves_no_decision_in_the_history():
    for following, forgotten in ((event("peng", 1, "3w"), 0), (event("tile_drawn", 1, "9t"), 1)):
        seat = offered(agent := Preferring(actions.PENG))
        seat.act("response_peng")
        seat.feed(following)
        assert agent.forgotten == forgotten


def test_a_repeated_event_is_ignored_and_a_lost_one_is_noticed():
    seat = offered(Preferring())
    before = seat.view()
    seat.feed(event("tile_discarded", 0, "3w", seq=5))
    for lost in (event("tile_drawn", 2), event("tile_discarded", 1, "1w"), event("peng", 2, "9t")):
        with pytest.raises(ValueError, match="out of turn"):
            seat.feed(lost)
    assert same(seat.view(), before)
    with pytest.raises(ValueError, match="give round_no and scores"):
        seat.start_game(0, HAND)
    seat.start_game(2, HAND, round_no=4, scores=[8, -8, 24, -24])
    context = seat.view().context
    assert (context.game, context.dealer, context.scores[2]) == (3, 2, 24)


@pytest.mark.parametrize(
    ("detail", "patterns", "chain"),
    [
        (["平胡", "4个白板", "爆头"], [1, 0, 0, 1], 0),
        (["豪华七对\N{MULTIPLICATION SIGN}2", "双财飘", "爆头"], [1, 1, 1, 0], 2),
        (["平胡", "杠飘链\N{MULTIPLICATION SIGN}3"], [0, 0, 1, 0], 3),
    ],
)
def test_a_wins_labels_enter_the_history(detail, patterns, chain):
    seat = PlatformSeat(Preferring(), 1, games=2)
    seat.start_game(0, HAND)
    seat.feed(event("round_ended", 0, draw=False, fan=4, detail=detail, scores=[96, -32, -32, -32]))
    seat.start_game(0, HAND)
    context = seat.view().context
    settled = context.history.settlements
    assert (settled.patterns[0].tolist(), settled.chain[0], settled.fan[0]) == (patterns, chain, 4)
    assert (context.scores[1], context.streak) == (-32, 1)


def test_every_move_of_an_independent_referees_logs_is_legal_in_the_seats_view():
    moves = 0
    for log in (PlainMatch(seed).log for seed in range(6)):
        seat = PlatformSeat(Preferring(), 2, games=3, switches="report")
        for block in log["blocks"]:
            if block["start_hands"][2]:
                seat.start_game(block["dealer"], block["start_hands"][2])
            for each in block["events"]:
                if each["seat"] == 2 and each["type"] in ("peng", "chi", "gang", "tile_discarded"):
                    kinds = actions.ACTION_KINDS[rules.legal_mask(seat.view(), 0)]
                    wanted = {"tile_discarded": {2}, "chi": {3}, "peng": {4}, "gang": {5, 6, 7}}
                    assert wanted[each["type"]] & set(kinds)
                    moves += 1
                seat.feed(each)
    assert moves > 50
