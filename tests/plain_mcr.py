"""A slow, plain MCR referee that shares no code with mjjax, scoring with PyMahjongGB.

It plays one seeded game on a clumped wall, which makes kongs, wins and clashing claims common, and
writes it down as dataset text, as a Botzone log and as kdens3's rows.
"""

import random
from collections import Counter
from typing import NamedTuple

import numpy as np
from MahjongGB import MahjongFanCalculator

NAMES = [f"{s}{r}" for s, n in zip("WTBFJ", (9, 9, 9, 4, 3)) for r in range(1, n + 1)]
FIRST = {"Play": 2, "Peng": 99, "Gang": 133, "AnGang": 167, "BuGang": 201}
RANK = {"Hu": 3, "Peng": 2, "Gang": 2, "Chi": 1, "Pass": 0}


class Row(NamedTuple):
    seat: int
    legal: list
    action: int
    planes: np.ndarray


def reference_fans(melds, hand, tile, self_drawn, fourth, kong, last, seat, wind):
    """{English name: points}; empty if the hand is incomplete."""
    kinds = {"Chi": "CHI", "Peng": "PENG"}
    packs = tuple((kinds.get(k, "GANG"), NAMES[t], int(k != "AnGang")) for k, t in melds)
    hand = tuple(NAMES[t] for t in hand)
    try:
        fans = MahjongFanCalculator(
            packs, hand, NAMES[tile], 0, self_drawn, fourth, kong, last, seat, wind, True
        )
    except TypeError as error:
        if "NOT_WIN" not in str(error):
            raise
        return {}
    return {english: value * count for value, count, _, english in fans}


def meld_tiles(kind, tile):
    return [tile - 1, tile, tile + 1] if kind == "Chi" else [tile] * (3 if kind == "Peng" else 4)


class PlainGame:
    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        spread, order = rng.choice([1.5, 3, 6, 100]), rng.choice([1, -1])
        tiles = sorted(range(136), key=lambda i: order * (i // 4) + rng.gauss(0, spread))
        self.walls = [[i // 4 for i in tiles[seat::4]] for seat in range(4)]
        self.wall = [tile for wall in self.walls for tile in wall]
        self.hands = [[wall.pop() for _ in range(13)] for wall in self.walls]
        self.wind, self.greed = rng.randrange(4), rng.choice([0, 0.05, 0.3, 1])
        self.melds, self.discards, self.shown = [[], [], [], []], [[], [], [], []], Counter()
        self.snapshots = [self.planes(seat) for seat in range(4)]
        self.rows, self.tags, self.scores, self.fan = [], set(), [0] * 4, 0
        self.lines = [f"Match game{seed}", f"Wind {self.wind}"]
        hands = [[NAMES[tile] for tile in hand] for hand in self.hands]
        self.lines += [f"Player {seat} Deal {' '.join(hand)}" for seat, hand in enumerate(hands)]
        self.log, self.answers = [], {}
        self.announce(action="INIT", quan=self.wind)
        self.announce(action="DEAL", hand=hands)
        ending = self.play()
        self.lines += [f"Fan {self.fan} 无番和*1" if self.fan else "Huang"]
        self.lines += ["Score " + " ".join(map(str, self.scores))]
        self.announce(**ending)
        self.log[-1]["output"].update(command="finish", content=dict(zip("0123", self.scores)))
        self.text = "\n".join(self.lines) + "\n\n"

    def announce(self, **display):
        if self.log:
            self.log.append({str(s): {"response": self.answers.get(s, "PASS")} for s in range(4)})
        content = {str(seat): f"0 {seat} {self.wind}" for seat in range(4)}
        self.log.append({"output": {"command": "request", "content": content, "display": display}})
        self.answers = {}

    def planes(self, seat):
        planes = np.zeros((38, 36), np.int8)
        planes[0, 27 + seat] = planes[1, 27 + self.wind] = 1
        around = [(seat + step) % 4 for step in range(4)]
        groups = [self.hands[seat], *(self.discards[other] for other in around)]
        for other in around:
            visible = [m for m in self.melds[other] if other == seat or m[0] != "AnGang"]
            groups.append([tile for meld in visible for tile in meld_tiles(*meld)])
        for group, tiles in enumerate(groups):
            for tile, count in Counter(tiles).items():
                planes[2 + 4 * group : 2 + 4 * group + count, tile] = 1
        return planes.reshape(38, 4, 9)

    def decide(self, seat, options, offer=None):
        def number(option):
            verb, tile = option
            if verb == "Chi":
                return 36 + 21 * (tile // 9) + 3 * (tile % 9 - 1) + offer - tile + 1
            return {"Pass": 0, "Hu": 1}[verb] if verb in ("Pass", "Hu") else FIRST[verb] + tile

        def appeal(option):
            verb, tile = option
            if verb == "Play":
                return 4.0 ** -sum(abs(other - tile) <= 1 for other in self.hands[seat])
            return {"Hu": 50 * self.greed, "Pass": 1, "Chi": 0.5}.get(verb, 2)

        choice = self.random.choices(options, [appeal(option) for option in options])[0]
        if len(options) > 1:
            legal = sorted(map(number, options))
            self.rows.append(Row(seat, legal, number(choice), self.snapshots[seat]))
        return choice

    def fans(self, seat, turn, tile, kong):
        hand = list(self.hands[seat])
        if seat == turn:
            hand.remove(tile)
        fourth, last = self.shown[tile] == 3 and (seat == turn or not kong), self.last(turn)
        return reference_fans(
            self.melds[seat], hand, tile, seat == turn, fourth, kong, last, seat, self.wind
        )

    def last(self, turn):
        return not self.walls[(turn + 1) % 4]

    def win(self, seat, turn, tile, kong):
        fans = self.fans(seat, turn, tile, kong)
        self.fan, self.tags = sum(fans.values()), self.tags | set(fans)
        for other in set(range(4)) - {seat}:
            owed = 8 + (self.fan if turn in (seat, other) else 0)
            self.scores[other] -= owed
            self.scores[seat] += owed
        return {"action": "HU", "player": seat, "fanCnt": self.fan}

    def offer(self, turn, tile, robbed):
        """The best claim as (seat, verb, tile), if anybody makes one."""
        claims = []
        for seat in [(turn + step) % 4 for step in (1, 2, 3)]:
            hand, options = self.hands[seat], [("Pass", tile)]
            if sum(self.fans(seat, turn, tile, robbed).values()) >= 8:
                options.append(("Hu", tile))
            if not robbed and not self.last(turn):
                options += [("Peng", tile)] * (hand.count(tile) >= 2)
                options += [("Gang", tile)] * (hand.count(tile) == 3 and bool(self.walls[seat]))
                for middle in (tile - 1, tile, tile + 1) if seat == (turn + 1) % 4 else ():
                    in_suit = 0 <= middle < 27 and 0 < middle % 9 < 8
                    if in_suit and all(t == tile or t in hand for t in meld_tiles("Chi", middle)):
                        options.append(("Chi", middle))
            verb, named = self.decide(seat, options, tile)
            if verb != "Pass":
                claims.append((seat, verb, named))
                self.answers[seat] = f"CHI {NAMES[named]} W1" if verb == "Chi" else verb.upper()
        claims.sort(key=lambda claim: -RANK[claim[1]])
        if len(claims) > 1:
            self.tags.add(f"{claims[0][1]} over {claims[1][1]}")
        if claims:
            self.lines.append(" Ignore ".join(f"Player {s} {v} {NAMES[t]}" for s, v, t in claims))
        return claims[0] if claims else None

    def meld(self, seat, verb, tile, claimed=None):
        self.tags.add(verb)
        tiles = meld_tiles(verb, tile)
        self.melds[seat].append((verb, tile))
        if claimed is not None:
            self.shown.update(tiles)
            tiles.remove(claimed)
        for spent in tiles:
            self.hands[seat].remove(spent)

    def play(self):
        turn, replacement, claim = 0, False, None
        while claim or self.walls[turn]:
            hand, options = self.hands[turn], []
            if not claim:
                drawn = self.walls[turn].pop()
                hand.append(drawn)
                self.lines.append(f"Player {turn} Draw {NAMES[drawn]}")
                self.announce(action="DRAW", player=turn, tile=NAMES[drawn])
                if sum(self.fans(turn, turn, drawn, replacement).values()) >= 8:
                    options.append(("Hu", drawn))
                if self.walls[turn] and not self.last(turn):
                    options += [("AnGang", t) for t in set(hand) if hand.count(t) == 4]
                    options += [("BuGang", t) for t in set(hand) if ("Peng", t) in self.melds[turn]]
            self.snapshots[turn] = self.planes(turn)
            verb, tile = self.decide(turn, options + [("Play", t) for t in set(hand)])
            self.lines.append(f"Player {turn} {verb} {NAMES[tile]}")
            if verb == "Hu":
                return self.win(turn, turn, tile, replacement)
            shown = claim or {"action": verb.upper().replace("ANGANG", "GANG")}
            self.answers[turn] = self.answers.get(turn) or f"{shown['action']} {NAMES[tile]}"
            self.announce(**shown, player=turn, tile=NAMES[tile])
            claim, replacement = None, verb != "Play"
            if verb == "AnGang":
                self.meld(turn, verb, tile)
                continue
            hand.remove(tile)
            if verb == "BuGang":
                self.melds[turn][self.melds[turn].index(("Peng", tile))] = ("Gang", tile)
                self.tags.add(verb)
            else:
                self.discards[turn].append(tile)
            self.snapshots[turn] = self.planes(turn)
            best = self.offer(turn, tile, robbed=verb == "BuGang")
            if best is None:
                self.shown[tile] += 1
                turn = (turn + (verb == "Play")) % 4
            elif best[1] == "Hu":
                return self.win(best[0], turn, tile, verb == "BuGang")
            else:
                turn, verb, named = best
                self.meld(turn, verb, named, tile)
                replacement = verb == "Gang"
                if replacement:
                    self.announce(action="GANG", player=turn, tile=NAMES[tile])
                else:
                    claim = {"action": verb.upper()}
                    claim.update({"tileCHI": NAMES[named]} if verb == "Chi" else {})
        return {"action": "HUANG"}
