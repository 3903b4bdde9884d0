import numpy as np

from mjjax.core import turns
from mjjax.core.view import OVER
from mjjax.hangzhou import actions, rules
from mjjax.hangzhou.notation import parse_tiles
from mjjax.hangzhou.switches import PRESETS


def position(hands, draws, *steps, **switches):
    """Plays under numpy, passing or declining until the next step is legal."""
    wanted = [parse_tiles(hands.get(seat, "")) for seat in range(4)] + [parse_tiles(draws)]
    spare = [tile for tile in range(34) for _ in range(4)]
    for tile in np.concatenate(wanted):
        spare.remove(tile)
    spare = sorted(np.random.default_rng(1).permutation(spare), key=lambda tile: tile != 31)
    wall = np.concatenate(
        [
            part + [spare.pop() for _ in range(n - len(part))]
            for part, n in zip(wanted, [13] * 4 + [84])
        ]
    )
    context = rules.new_context()._replace(switches=PRESETS["report"].changed(switches))
    table, mask = turns.prompt(rules.RULES, turns.deal(rules.RULES, wall, context))
    for step in steps:
        while not (found := [a for a in np.flatnonzero(mask) if actions.describe(a) == step]):
            assert mask[actions.PASS] and table.phase != OVER, step  # noqa: PT018
            table, mask = turns.prompt(rules.RULES, turns.play(rules.RULES, table, np.int32(0))[0])
        table, mask = turns.prompt(
            rules.RULES, turns.play(rules.RULES, table, np.int32(found[0]))[0]
        )
    return table, mask
