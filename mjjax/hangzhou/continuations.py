"""Plans that turn down a win for a certain and greater one, and the guide that follows them.

A plan runs: decline, make its discard or kong, pass on claims until the next tile comes, and win.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..core import moves
from ..core.backend import Array, lookup, when
from ..core.game import Guide
from ..core.tiles import KINDS, unpack
from ..core.view import View, is_answering
from . import directions, measures, rules
from .actions import FIRST_DISCARD, PASS, WIN
from .successors import NO_ACTION, Position, Successor, for_each_successor

# In the order in which they are tried. B5 may kong or discard, and go on to another upgrade.
PLANS = ("B5", "D3", "D4")
NO_PLAN, B5 = -1, PLANS.index("B5")
_COORDINATES = np.array([directions.NAMES.index(name) for name in PLANS])


class Plan(NamedTuple):
    kind: Array  # a place in PLANS, or NO_PLAN
    move: Array  # the discard or kong to make once the win is declined
    wanted: Array  # the action that it asks for now


class Profile(NamedTuple):
    weights: Array  # [17]
    plan: Plan


class Continuation(NamedTuple):
    """A successor, as a plan sees it."""

    move: Array
    kong: Array
    upgrades: Array  # whether every possible draw then wins, for more than is on offer
    preference: Array  # [3] least fan, expected fan, material


_NONE = Plan(np.int32(NO_PLAN), np.int32(NO_ACTION), np.int32(NO_ACTION))


def _continuation(successor: Successor, now: Position) -> Continuation:
    after, waits, kong = successor.after, measures.waits(successor), moves.is_kong(successor.kind)
    block = jnp.where(kong, successor.kind - moves.EXPOSED_KONG + 1, 0)
    move = FIRST_DISCARD + KINDS * block + unpack(now.hand - after.hand).argmax()
    upgrades = waits.certain & (waits.least_fan > now.fan) & (successor.kind != moves.WIN)
    upgrades &= (rules.own_draws(now.live, after.ahead) > 0) & (kong | successor.structural.baotou)
    preference = (waits.least_fan, waits.expected_fan, measures.material(successor).score)
    return Continuation(move.astype(jnp.int32), kong, upgrades, jnp.stack(preference))


def _best_upgrade(rows: Continuation, weighted: jax.Array) -> Plan:
    """The first of the `weighted` [3] plans that has a continuation."""
    allowed = rows.upgrades & jnp.stack([rows.upgrades, ~rows.kong, rows.kong]) & weighted[:, None]
    kind = allowed.any(1).argmax().astype(jnp.int32)
    left = allowed[kind]
    for figure, counts in zip(rows.preference.T, (True, True, kind == B5), strict=True):
        left &= (figure >= jnp.where(left, figure, 0).max() - 1e-6) | ~jnp.bool_(counts)
    return when(left.any(), Plan(kind, rows.move[left.argmax()], PASS), _NONE)


def next_plan(plan: Plan, upgrade: Plan, view: View) -> Plan:
    """The plan at a decision, given the one before it. Only `_note` makes it last."""
    live, declined = plan.kind != NO_PLAN, lookup(view.context.declined, view.seat)
    looks = (upgrade.kind != NO_PLAN) & (~live | (plan.kind == B5) & (upgrade.kind == B5))
    at_gate = when(looks, upgrade, when(live, plan._replace(wanted=WIN), _NONE))
    asked = plan._replace(wanted=jnp.where(declined, plan.move, PASS))
    elsewhere = when(live & (declined | is_answering(view)), asked, _NONE)
    return when(rules.fan_on_offer(view) > 0, at_gate, elsewhere)


def _start(key: jax.Array, branch: jax.Array, view: View) -> Profile:
    weights = directions.draw_weights(key, rules.is_closed(view, view.seat))
    return Profile(weights[branch % directions.PROFILES], jax.tree.map(jnp.asarray, _NONE))


def _advise(profile: Profile, view: View, actions: jax.Array) -> tuple[jax.Array, Profile]:
    def row(successor: Successor, now: Position) -> tuple[Array, Continuation]:
        return directions.direction_scores(successor), _continuation(successor, now)

    blank = Continuation(np.int32(0), np.False_, np.False_, np.zeros(3, np.float32))
    owners, (scores, rows) = for_each_successor(
        view, row, (np.zeros(len(directions.NAMES), np.float32), blank)
    )
    upgrade = _best_upgrade(rows, profile.weights[_COORDINATES] > 0)
    plan = next_plan(profile.plan, upgrade, view)
    planned = (np.arange(len(directions.NAMES)) == lookup(_COORDINATES, plan.kind)) & (
        plan.kind != NO_PLAN
    )
    ordinary = scores * (rules.fan_on_offer(view) == 0)
    adjusted = jnp.where(planned, (owners == plan.wanted)[:, None], ordinary)
    weights = directions.usable(profile.weights, rules.is_closed(view, view.seat))
    weighted = (adjusted * weights).sum(1)
    return jnp.where(actions[:, None] == owners, weighted, 0).max(1), profile._replace(plan=plan)


def _note(profile: Profile, action: jax.Array) -> Profile:
    return profile._replace(plan=when(action != profile.plan.wanted, _NONE, profile.plan))


GUIDE = Guide(_start, _advise, _note)
