"""What must hold for every game, under random play and under its best rule policy."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import lane, same

import mjjax
from mjjax.core import moves, tiles, turns
from mjjax.core.view import DRAWN, face_up, unseen
from mjjax.games import GAMES

LANES, STEPS = 48, 320


class Games:
    """Seeded play under `auto_reset`: half the lanes at random, half by the rule policy."""

    def __init__(self, name):
        self.game, self.env = GAMES[name], mjjax.auto_reset(mjjax.make(name))
        self.teacher = jax.jit(jax.vmap(mjjax.load_player(f"rule:{self.game.teacher}", name)))
        self.random = jax.jit(jax.vmap(mjjax.load_player("random", name)))
        self.step = jax.jit(jax.vmap(chex.assert_max_traces(self.env.step, 1)))
        self.view = jax.jit(jax.vmap(self.env.view))
        self.first = state = jax.jit(jax.vmap(self.env.init))(keys(0))
        states, chosen = [], []
        for step in range(STEPS):
            args = self.view(state), state.legal_action_mask, keys(step + 1)
            action = jnp.where(np.arange(LANES) % 2, self.teacher(*args), self.random(*args))
            states.append(state)
            chosen.append(action)
            state = self.step(state, action)
        self.states = jax.tree.map(lambda *leaves: np.stack(leaves), *states)  # [steps, lanes]
        self.flat = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), self.states)
        self.actions = np.stack(chosen)


def keys(seed):
    return jax.random.split(jax.random.key(seed), LANES)


@pytest.fixture(scope="module", params=list(GAMES))
def games(request):
    chex.clear_trace_counter()
    return Games(request.param)


def test_tiles_are_conserved(games):
    table, view = games.flat.table, games.view(games.flat)
    closed = table.melds.kind * (table.melds.kind == moves.CONCEALED_KONG)
    held = tiles.unpack(table.hands + moves.melded(closed, table.melds.tile)).sum(1)
    in_play = held + tiles.unpack(np.asarray(jax.vmap(face_up)(view)))
    dealt = tiles.unpack(
        np.asarray(tiles.one(jax.vmap(games.env.rules.dealt)(table.wall)).sum((1, 2)))
    )
    # Each step adds the tile drawn, if there is one, and nothing else.
    drawn = (in_play - dealt).reshape(STEPS, LANES, 34)
    gained = np.where(
        (games.states.table.draws.sum(2) == 1)[1:, :, None], drawn[1:], np.diff(drawn, axis=0)
    )
    count = games.states.table.draws.sum(2)
    drew = (count[1:] != count[:-1]) | games.states.terminated[1:]
    assert (gained[drew] == np.eye(34)[games.states.table.tile[1:][drew]]).all()
    assert ((in_play - dealt).sum(1) == table.draws.sum(1)).all()
    assert not np.diff(drawn, axis=0)[~drew].any()
    assert (in_play <= 4).all()
    assert (np.sort(table.wall) == np.arange(136) // 4).all()
    counts = tiles.unpack(np.asarray(jax.vmap(unseen)(view)))
    assert (counts >= 4 - in_play).all()
    assert (counts <= 4).all()


def test_scores_sum_to_zero_and_come_with_a_win(games):
    states = games.flat
    assert (states.rewards.sum(1) == 0).all()
    assert (states.rewards.any(1) == (states.outcome.winner >= 0)).all()
    assert states.rewards.any(1).sum() > LANES


def test_there_is_always_a_choice_and_policies_keep_to_it(games):
    mask = games.states.legal_action_mask
    assert np.take_along_axis(mask, games.actions[..., None], 2).all()
    assert mask[..., 1:].any(-1).all()  # no step is spent on a seat that can only pass


def test_the_mask_is_a_function_of_the_view(games):
    rules, view = games.env.rules, games.view(games.flat)
    mask = jax.jit(jax.vmap(lambda view: rules.legal_mask(view, rules.fan(view))))(view)
    assert (mask == games.flat.legal_action_mask).all()


def test_walls_are_independent_across_lanes_and_games(games):
    starts = games.states.terminated.copy()
    starts[0] = True
    walls = games.states.table.wall[starts]
    assert len(walls) > 3 * LANES
    agreement = (walls[:, None] == walls).sum(2)[np.triu_indices(len(walls), 1)]
    assert agreement.max() < 20
    assert agreement.mean() == pytest.approx(4, abs=0.1)


def test_the_step_that_ends_a_table_shows_the_next_one(games):
    table = lane(games.flat.table, games.flat.terminated)
    assert (table.phase == DRAWN).all()
    assert (table.draws.sum(1) == 1).all()
    assert (table.discards == 0).all()


def test_the_state_is_small_and_keeps_its_types(games):
    assert games.first.legal_action_mask.shape[1] == games.env.num_actions
    assert games.first.rewards.shape[1] == games.env.num_players
    assert sum(leaf.nbytes for leaf in jax.tree.leaves(games.first)) / LANES < 1024
    chex.assert_trees_all_equal_shapes_and_dtypes(
        games.first, games.step(games.first, games.actions[0])
    )


def test_nothing_calls_back_to_the_host(games):
    assert "callback" not in games.step.lower(games.first, games.actions[0]).as_text()


@pytest.mark.parametrize("offset", [-10_000, 0, 256, 10_000])
def test_an_illegal_action_costs_the_offender(games, offset):
    for step in range(0, STEPS, 16):
        state = lane(games.states, step)
        action = state.legal_action_mask.argmin(1) if offset == 0 else games.actions[step] + offset
        after = games.step(state, action.astype(np.int32))
        assert after.terminated.all()
        assert (after.rewards.sum(1) == 0).all()
        assert (after.rewards.argmin(1) == state.current_player).all()
        assert (after.rewards.min(1) < 0).all()


def hide_others(context, seat, random):
    """Changes the other seats' private counters, in a game that has any."""
    names = [name for name in ("chain", "piao", "declined") if name in context._fields]
    changed = {n: random.integers(2, size=4).astype(getattr(context, n).dtype) for n in names}
    own = np.arange(4) == seat
    return context._replace(**{n: np.where(own, getattr(context, n), changed[n]) for n in names})


def reshuffled(table, seat, rules, random):
    """The table with everything that the seat cannot see dealt again."""
    hands, others = tiles.unpack(table.hands), np.flatnonzero(np.arange(4) != seat)
    hidden = random.permutation(np.repeat(np.arange(34), hands[others].sum(0)))
    for other, part in zip(others, np.split(hidden, np.cumsum(hands[others].sum(1)))):
        hands[other] = np.bincount(part, minlength=34)
    secret = (table.melds.kind == moves.CONCEALED_KONG) & (np.arange(4) != seat)[:, None]
    seen = turns.view_of(rules, table, seat)
    secret &= seen.melds.tile < 0
    drew = table.phase == DRAWN and table.turn != seat
    return table._replace(
        wall=random.permutation(table.wall),
        hands=tiles.pack(hands),
        melds=table.melds._replace(
            tile=np.where(secret, np.int8(random.integers(34)), table.melds.tile)
        ),
        tile=np.int32(random.integers(34)) if drew else table.tile,
        waiting=random.integers(3, size=4, dtype=np.int8),
        claim=moves.Move(*random.integers(4, size=3, dtype=np.int32)),
        context=hide_others(table.context, seat, random),
        fan=random.integers(20, size=4, dtype=np.int32),
    )


def test_hidden_tiles_change_no_observation_feature_or_policy(games):
    random, rules = np.random.default_rng(0), games.env.rules
    observers = [jax.jit(jax.vmap(layout.observe)) for layout in games.game.layouts.values()]
    mask_of = jax.jit(jax.vmap(lambda view: rules.legal_mask(view, rules.fan(view))))

    def outputs(state, seats):
        view = games.view(state, seats)
        return view, [f(view) for f in observers], games.teacher(view, mask_of(view), keys(0))

    for step in range(0, STEPS, 8):
        state = lane(games.states, step)
        seats = (
            state.current_player if step % 16 else random.integers(4, size=LANES, dtype=np.int32)
        )
        tables = [reshuffled(lane(state.table, n), seats[n], rules, random) for n in range(LANES)]
        changed = state._replace(table=jax.tree.map(lambda *leaves: np.stack(leaves), *tables))
        assert not same(changed.table.hands, state.table.hands)
        assert same(outputs(state, seats), outputs(changed, seats))


def test_one_table_and_numpy_match_the_batch(games):
    step, rules, state = jax.jit(games.env.step), games.env.rules, lane(games.first, 1)
    for number in range(STEPS - 1):
        action, expected = games.actions[number, 1], lane(games.states, (number + 1, 1))
        table, mask = turns.prompt(rules, turns.play(rules, state.table, action)[0])
        state = jax.device_get(step(state, action))
        assert same(state, expected)
        assert state.table.discards == 0 or same(
            (table, mask), (state.table, state.legal_action_mask)
        )


@pytest.mark.parametrize("name", list(GAMES))
def test_a_table_of_several_games_ends_once_and_stays_ended(name):
    env, policy = mjjax.make(name, games=3), mjjax.load_player("random", name)

    def advance(state, key):
        state = env.step(state, policy(None, state.legal_action_mask, key))
        return state, state

    state = jax.jit(env.init)(jax.random.PRNGKey(0))
    _, states = jax.lax.scan(advance, state, jax.random.split(jax.random.key(1), 500))
    end = int(states.terminated.argmax())
    assert states.terminated[end:].all()
    assert states.game[end] == 2
    assert len(np.unique(states.table.wall, axis=0)) == 3
    assert not states.rewards[end + 1 :].any()
    assert same(lane(states.table, end), lane(states.table, -1))
    assert states.legal_action_mask[-1].any()


@pytest.mark.parametrize("name", list(GAMES))
def test_everything_traces_with_64_bit_types(name):
    def turn(key):
        env, policy = (
            mjjax.auto_reset(mjjax.make(name)),
            mjjax.load_player(f"rule:{GAMES[name].teacher}", name),
        )
        state = env.init(key)
        after = env.step(state, policy(env.view(state), state.legal_action_mask, key))
        chex.assert_trees_all_equal_shapes_and_dtypes(state, after)
        return [layout.observe(env.view(after)) for layout in GAMES[name].layouts.values()]

    with jax.enable_x64():
        shapes = jax.eval_shape(jax.vmap(turn), keys(0))
    assert all(leaf.dtype in (np.int8, np.int16, np.float32) for leaf in jax.tree.leaves(shapes))


def test_calls_without_jit_compile_once(games):
    state, action = lane(games.first, 0), games.actions[0, 0]
    games.env.step(state, action)
    with jax.no_tracing():
        assert same(games.env.step(state, action), lane(games.states, (1, 0)))


@pytest.mark.parametrize("name", list(GAMES))
def test_mistakes_are_named(name):
    with pytest.raises(TypeError, match="no option 'gmaes'"):
        mjjax.make(name, gmaes=2)
    with pytest.raises(ValueError, match="games must be"):
        mjjax.make(name, games=0)
    with pytest.raises(ValueError, match="no layout"):
        mjjax.make(name, layout="wide")
    with pytest.raises(ValueError, match="a seat must be"):
        mjjax.make(name).view(None, np.int64(4))
    with pytest.raises(TypeError, match="one integer"):
        mjjax.make(name).step(None, 1.0)
