"""A slow, plain Hangzhou referee that shares no code with mjjax.

It plays one seeded match on walls rigged towards wilds, pairs and kongs, and writes down the
platform's log and every decision.
"""

import random
from functools import cache
from typing import NamedTuple

WILD = 31
NAMES = [f"{rank}{suit}" for suit in "wbt" for rank in range(1, 10)] + list("东南西北白发中")
FIRST = {"discard": 6, "ming": 40, "an": 74, "bu": 108}
REPORT = {
    "must_baotou": False,
    "kong_lifts_must_baotou": True,
    "add_kong_in_cycle": True,
    "baotou_per_shape": False,
}


@cache
def most_used(tiles, sets, pairs):
    """How many of some sorted natural tiles fit into so many sets and pairs."""
    if not tiles or sets + pairs == 0:
        return 0
    low, best = tiles[0], most_used(tiles[1:], sets, pairs)
    groups = [([low] * n, 0) for n in (1, 2)] * pairs + [([low] * n, 1) for n in (1, 2, 3)] * (
        sets > 0
    )
    if sets and low < 27:
        steps = [(1,), (2,), (1, 2)]
        groups += [([low] + [low + s for s in step], 1) for step in steps if low % 9 + step[-1] < 9]
    for group, is_set in groups:
        rest = list(tiles)
        if all(tile in rest and not rest.remove(tile) for tile in group):
            best = max(best, len(group) + most_used(tuple(rest), sets - is_set, pairs - 1 + is_set))
    return best


def ordinary_distance(hand, melds):
    """Steps to ready; -1 is complete."""
    naturals = tuple(sorted(tile for tile in hand if tile != WILD))
    return 13 - 3 * melds - most_used(naturals, 4 - melds, 1) - hand.count(WILD)


def pairs_distance(hand):
    counts = [hand.count(tile) for tile in set(hand) - {WILD}]
    pieces = sorted([2] * sum(n // 2 for n in counts) + [1] * sum(n % 2 for n in counts))
    return 13 - sum(pieces[-7:]) - hand.count(WILD)


def is_complete(hand, melds):
    return (not melds and pairs_distance(hand) < 0) or ordinary_distance(hand, melds) < 0


def is_baotou(hand, melds):
    return WILD in hand and all(is_complete([*hand, tile], melds) for tile in range(34))


def plain_fan(waiting, draw, melds, chain=0, piao=0, per_shape=False):
    hand = [*waiting, draw]
    if not is_complete(hand, melds):
        return 0
    fan, baotou, wilds = 2**chain, is_baotou(waiting, melds), hand.count(WILD)
    if not melds and pairs_distance(hand) < 0:
        counts = [hand.count(tile) for tile in set(hand) - {WILD}]
        fan *= 2 * 2 ** (counts.count(4) + (wilds == 4 and not any(n % 2 for n in counts)))
        if per_shape:
            baotou = all(pairs_distance([*waiting, tile]) < 0 for tile in range(34))
    return fan * (1 + baotou) * (1 + (wilds + piao == 4))


class Decision(NamedTuple):
    seat: int
    legal: list
    action: int
    rewards: list


class PlainMatch:
    def __init__(self, seed, games=3, base=1, **switches):
        self.random, self.rules, self.base = random.Random(seed), REPORT | switches, base
        self.log = {"room_id": "secret-room", "seats": [{"name": "somebody"}] * 4, "blocks": []}
        self.games, self.tags, dealer = [], set(), 0
        for number in range(1, games + 1):
            self.games.append(game := PlainGame(self, dealer))
            half = len(game.events) // 2
            for events, hands in (
                (game.events[:half], game.hands0),
                (game.events[half:], [None] * 4),
            ):
                block = {
                    "round_no": number,
                    "dealer": dealer,
                    "start_hands": hands,
                    "events": events,
                }
                self.log["blocks"].append(block)
            dealer = dealer if game.winner is None else game.winner


class PlainGame:
    def __init__(self, match, dealer):
        self.match, self.rules, self.dealer, rng = match, match.rules, dealer, match.random
        spread, order = (
            rng.choice([1, 3, 100]),
            rng.sample(range(34), 34) if rng.random() < 0.3 else range(34),
        )
        tiles = [
            order[i // 4] for i in sorted(range(136), key=lambda i: i // 4 + rng.gauss(0, spread))
        ]
        first = tiles[:52] if rng.random() < 0.4 else [t for s in range(4) for t in tiles[s:52:4]]
        self.wall = wall = first + (
            rng.sample(tiles[52:], 84) if rng.random() < 0.7 else tiles[52:]
        )
        lucky = 13 * rng.randrange(4)
        for offset, place in enumerate(
            [i for i, tile in enumerate(wall) if tile == WILD][: rng.randrange(5)]
        ):
            wall[place], wall[lucky + offset] = wall[lucky + offset], wall[place]
        self.hands = [wall[13 * seat : 13 * seat + 13] for seat in range(4)]
        self.hands0 = [
            [NAMES[t] for t in hand + wall[52:53] * (s == dealer)]
            for s, hand in enumerate(self.hands)
        ]
        self.melds, self.chain, self.piao, self.owner = [[], [], [], []], [0] * 4, [0] * 4, None
        self.draws, self.greed, self.events, self.decisions = 0, rng.choice([0.02, 0.3, 5]), [], []
        self.winner, self.fan, self.scores = None, 0, [0] * 4
        self.play()
        self.decisions[-1] = self.decisions[-1]._replace(rewards=self.scores)
        ending = {"draw": self.winner is None, "scores": self.scores, "fan": self.fan}
        self.announce("round_ended", -1 if self.winner is None else self.winner, None, **ending)

    def announce(self, what, seat, tile, **data):
        name = "" if tile is None else NAMES[tile]
        self.events.append({"type": what, "seat": seat, "tile": name, "data": data or None})

    def decide(self, seat, appeals):
        action = self.match.random.choices(list(appeals), list(appeals.values()))[0]
        self.decisions.append(Decision(seat, sorted(appeals), action, [0] * 4))
        return action

    def is_restricted(self, seat):
        return self.owner not in (None, seat)

    def may_win(self, seat, tile, replacement):
        hand, melds = self.hands[seat], len(self.melds[seat])
        fan = plain_fan(
            hand, tile, melds, self.chain[seat], self.piao[seat], self.rules["baotou_per_shape"]
        )
        if (
            fan
            and self.rules["must_baotou"]
            and WILD in (*hand, tile)
            and not is_baotou(hand, melds)
        ):
            lifted = replacement and self.rules["kong_lifts_must_baotou"]
            self.match.tags.add("lifted" if lifted else "refused")
            return fan * lifted
        return fan

    def win(self, seat, fan):
        self.winner, self.fan = seat, fan
        self.match.tags |= {f"chain {self.chain[seat]}", f"piao {self.piao[seat]}"}
        for other in set(range(4)) - {seat}:
            owed = self.match.base * fan * (8 if self.dealer in (seat, other) else 1)
            self.scores[other] -= owed
            self.scores[seat] += owed

    def turn_options(self, seat, drawn):
        hand, restricted = self.hands[seat], self.is_restricted(seat)
        options = {
            6 + t: 4.0 ** -sum(abs(o - t) <= 1 for o in hand)
            for t in ([drawn] if restricted else hand)
        }
        if 6 + WILD in options:
            rest = list(hand)
            rest.remove(WILD)
            options[6 + WILD] = 5 if is_baotou(rest, len(self.melds[seat])) else 0.01
        if self.draws < 64:
            options |= {74 + t: 1 for t in hand if hand.count(t) == 4 and t != WILD}
            if not restricted or self.rules["add_kong_in_cycle"]:
                options |= {108 + t: 1 for t in hand if ("peng", t) in self.melds[seat]}
        return options

    def offer(self, turn, tile):
        """Whoever can peng is asked first; gives the taker and whether it must draw."""
        asked = []
        for seat in [(turn + step) % 4 for step in (1, 2, 3)]:
            hand, options = self.hands[seat], {}
            if hand.count(tile) >= 2:
                options |= {2: 2} | (
                    {40 + tile: 2} if hand.count(tile) == 3 and self.draws < 64 else {}
                )
            if (
                seat == (turn + 1) % 4
                and tile < 27
                and sum(k == "chi" for k, _ in self.melds[seat]) < 2
            ):
                runs = {
                    3 + k: range(tile - k, tile - k + 3) for k in range(3) if 0 <= tile % 9 - k < 7
                }
                options |= {
                    a: 1 for a, run in runs.items() if all(t == tile or t in hand for t in run)
                }
            if options and tile != WILD and not self.is_restricted(seat):
                asked.append((2 not in options, seat, options | {0: 1}))
        for _, seat, options in sorted(asked):
            action = self.decide(seat, options)
            if action == 0:
                self.announce("pass", seat, None)
                continue
            if 3 <= action <= 5:
                kind, own = (
                    "chi",
                    [t for t in range(tile - action + 3, tile - action + 6) if t != tile],
                )
                self.announce("chi", seat, tile, tiles=[NAMES[t] for t in (*own, tile)])
            elif action == 2:
                kind, own = "peng", [tile] * 2
                self.announce("peng", seat, tile)
            else:
                kind, own = "ming", [tile] * 3
                self.announce("gang", seat, tile, kind=kind)
                self.chain[seat] += 1
            self.match.tags |= {kind, f"{kind} by a cycle's owner" * (self.owner == seat)}
            self.melds[seat].append((kind, tile))
            for spent in own:
                self.hands[seat].remove(spent)
            return seat, kind == "ming"
        return None

    def play(self):
        seat, draws, replacement, tags = self.dealer, True, False, self.match.tags
        while not draws or self.draws < 64:
            hand, drawn = self.hands[seat], None
            if draws:
                drawn, self.draws = self.wall[52 + self.draws], self.draws + 1
                if self.draws > 1:
                    self.announce("tile_drawn", seat, drawn)
                fan = self.may_win(seat, drawn, replacement)
                if fan and self.decide(seat, {0: 10 ** hand.count(WILD) / 10, 1: self.greed}):
                    return self.win(seat, fan)
                tags.add("declined" * bool(fan))
                hand.append(drawn)
            else:
                tags.add("claim after the last draw" * (self.draws == 64))
            action = self.decide(seat, self.turn_options(seat, drawn))
            verb, tile = list(FIRST)[(action - 6) // 34], (action - 6) % 34
            tags |= {
                verb,
                f"{verb} after a claim" * (not draws),
                f"{verb} restricted" * self.is_restricted(seat),
            }
            for _ in range(4 if verb == "an" else 1):
                hand.remove(tile)
            if verb != "discard":
                self.announce("gang", seat, tile, kind=verb)
                self.melds[seat] = [m for m in self.melds[seat] if m != ("peng", tile)] + [
                    (verb, tile)
                ]
                self.chain[seat] += 1
                draws = replacement = True
                continue
            self.announce("tile_discarded", seat, tile)
            piao = tile == WILD and is_baotou(hand, len(self.melds[seat]))
            self.chain[seat], self.piao[seat] = (
                (self.chain[seat] + 1) * piao,
                (self.piao[seat] + 1) * piao,
            )
            tags |= {
                "takeover" * (tile == WILD and self.is_restricted(seat)),
                "piao after a claim" * (piao and not draws),
            }
            self.owner = seat if tile == WILD else self.owner if self.is_restricted(seat) else None
            taken = self.offer(seat, tile)
            seat, draws = taken or ((seat + 1) % 4, True)
            replacement = bool(taken) and draws
        return tags.add("drawn")
