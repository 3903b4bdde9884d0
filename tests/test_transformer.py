import dataclasses
import json
import subprocess
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from helpers import HANGZHOU, OLD_PYTHON, TINY, lane, opened_transformer, same

from mjjax.arena import batch_policy, lanes, play
from mjjax.arena.network_policy import greedy
from mjjax.arena.terms import Terms
from mjjax.arena.tournament import tournament
from mjjax.core import moves
from mjjax.core.errors import InputError
from mjjax.core.trees import select
from mjjax.deploy.export import export
from mjjax.deploy.portable import exported_agent
from mjjax.hangzhou import actions, requests
from mjjax.learn.cloning_config import CloningConfig
from mjjax.learn.sources import from_play
from mjjax.learn.table_lessons import TableLessons
from mjjax.nets.catalogue import build
from mjjax.nets.inputs import Inputs
from mjjax.nets.transformer.config import PRESETS
from mjjax.nets.transformer.history import Recall
from mjjax.nets.transformer.layers import Entry
from mjjax.nets.transformer.state import RELATION_OF
from mjjax.store.network import Network
from mjjax.store.specs import load_network

GAMES, LENGTHS = 112, (3, 1, 2, 1)


@pytest.fixture(scope="module")
def network():
    return opened_transformer()


@pytest.fixture(scope="module")
def few_lanes():
    """So that lanes are refilled over stale caches."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lanes, "limit_lane_count", lambda *_: 32)
        yield


@pytest.fixture(scope="module")
def played(network, few_lanes):
    """The network's own tables, from cached play in lanes."""
    return from_play(HANGZHOU, greedy([network]), GAMES, 1, lengths=LENGTHS)


@pytest.fixture(scope="module")
def whole(network, played):
    """The function of a lesson that training uses, and a lesson for each pack."""
    lessons, (arrays, *units) = TableLessons.of(played, CloningConfig(validation_rows=10**6))

    @jax.jit
    def outputs(model, lesson):
        views = lessons.views(lesson)
        return lessons.outputs(model, lesson, Inputs(views).of(model)), views

    found = [lessons.gather(arrays, np.array([unit])) for unit in np.concatenate(units)]
    return lessons, partial(outputs, network.module()), found


def legal(lesson):
    return np.asarray(lesson.masks(HANGZHOU)) & (lesson.weight > 0)[:, None]


def test_the_full_size_is_the_reports():
    model = nnx.eval_shape(lambda: build(HANGZHOU, PRESETS["hangzhou-52m"], 0, None, jnp.float32))
    size = sum(leaf.size for leaf in jax.tree.leaves(model))
    assert size == pytest.approx(52_005_062, rel=0.01)


def test_history_and_memory_cost_nothing_when_off():
    bare = Network.new(HANGZHOU, dataclasses.replace(TINY, history=False, memory=False))
    assert not [
        name for name in bare.arrays if any(w in name for w in ("history", "read", "memory"))
    ]
    state = jax.eval_shape(HANGZHOU.make().init, jax.random.key(0))  # it has no history to give
    view = jax.eval_shape(HANGZHOU.make().view, state)
    assert jax.eval_shape(greedy([bare]), view, state.legal_action_mask, None).shape == ()
    with pytest.raises(InputError, match="reads must follow"):
        dataclasses.replace(TINY, reads_after=(2,))


def test_lanes_are_limited_so_that_their_caches_fit(network):
    # A token has the keys and values of two blocks and three readers, as eight floats each.
    a_lane = 4 * 1008 * 5 * 2 * 8 * 4
    assert (
        1 << 30
        < a_lane * batch_policy.limit_lane_count({0: greedy([network])}, 1000, 4096)
        <= 2 << 30
    )


def test_tile_relations():
    def relation(asking, asked):
        return RELATION_OF[2 + asking, 2 + asked]

    assert len(np.unique(RELATION_OF)) == 22
    assert relation(0, 1) == relation(12, 13) != relation(1, 0)
    assert (
        relation(8, 9) == relation(27, 28) == relation(0, 27) != relation(0, 9) == relation(22, 4)
    )
    assert relation(3, 3) == relation(31, 31) != relation(3, 31) != relation(31, 3)


def test_a_compound_response_by_hand():
    kong, mask = actions.encode(moves.EXPOSED_KONG, 5, 5), np.zeros(142, bool)
    mask[[actions.PASS, actions.PENG, kong]] = True
    on_peng, on_kong = np.full((2, 142), 99.0)
    on_peng[[actions.PASS, actions.PENG]], on_kong[[actions.PASS, kong]] = np.log([[1, 3], [4, 1]])
    found = np.exp(requests.compose(on_peng, on_kong, mask))[mask]
    np.testing.assert_allclose(found, [0.8 * 0.25, 0.8 * 0.75, 0.2], rtol=1e-5)


def test_packs_hold_every_row_once(played, whole):
    found = whole[2]
    rows = np.concatenate([lesson.tables.packs.rows.ravel() for lesson in found])
    assert sorted(rows[rows >= 0]) == list(range(len(played)))
    assert np.bincount(played.tables).tolist() == list(LENGTHS) * 16
    training, held = (set(played.tables[played.rows.game[part]]) for part in played.split(0.3))
    assert training.isdisjoint(held)
    assert (rows >= 0).mean() > 0.5


def test_cached_play_takes_the_actions_that_whole_tables_give(whole):
    _, outputs, found = whole
    compounds = 0
    for lesson in found:
        logits, real = (
            np.where(legal(lesson), outputs(lesson)[0].logits, -np.inf),
            lesson.weight > 0,
        )
        taken = logits[np.arange(len(real)), lesson.rows.action]
        np.testing.assert_allclose(taken[real], logits.max(1)[real], atol=1e-4)
        compounds += requests.is_compound(legal(lesson)).sum()
    assert compounds > 0


def test_a_table_that_overflows_is_played_again_with_room(network, played, monkeypatch):
    usual = play.usual_tokens(3)
    monkeypatch.setattr(play, "usual_tokens", lambda games: 128)
    monkeypatch.setattr(play, "most_tokens", lambda games: usual)
    assert np.bincount(played.tables[played.rows.game] * 4 + played.rows.view.seat).max() > 40
    again = from_play(HANGZHOU, greedy([network]), GAMES, 1, lengths=LENGTHS)
    assert same(again.batch, played.batch)
    monkeypatch.setattr(play, "most_tokens", lambda games: 128)
    with pytest.raises(RuntimeError, match="overflowed"):
        from_play(HANGZHOU, greedy([network]), GAMES, 1, lengths=LENGTHS)


@pytest.fixture(scope="module")
def long_table(whole):
    """A lesson whose first sequence has three games, and a row in the middle of the second."""
    lesson = next(each for each in whole[2] if each.tables.chronicles.games[0, 0] == 3)
    rows = np.flatnonzero(lesson.tables.packs.game_indices[0] == 1)
    return lesson, rows[len(rows) // 2]


def test_nothing_past_the_boundary_or_hidden_changes_a_decision(whole, long_table):
    outputs, (lesson, row) = whole[1], long_table
    packs, chronicles, _ = lesson.tables
    random, events = np.random.default_rng(0), chronicles.events
    place, seat = np.arange(packs.games.shape[1])[:, None], packs.seats[0, 0]
    future = (place > 1) | (place == 1) & (np.arange(98) >= lesson.rows.hindsight.seen[row])
    later = np.arange(len(lesson.weight)) > row

    def scrambled(array, where, top):
        return np.where(where, random.integers(top, size=array.shape), array).astype(array.dtype)

    ended = jax.tree.map(lambda leaf: scrambled(leaf.T, place >= 1, 3).T, chronicles.settlement)
    changed = chronicles._replace(
        events=events._replace(
            tile=scrambled(events.tile, future, 34), seat=scrambled(events.seat, future, 4)
        ),
        settlement=ended,
        opening_hands=scrambled(
            chronicles.opening_hands, ((place > 1) | (np.arange(4) != seat))[..., None], 4
        ),
    )
    hindsight = lesson.rows.hindsight
    rows = lesson.rows._replace(
        view=select(lesson.rows.view, np.where(later, 0, np.arange(len(later)))),
        action=scrambled(lesson.rows.action, True, 142),
        hindsight=hindsight._replace(
            hands=scrambled(hindsight.hands, True, 4),
            taken=scrambled(hindsight.taken, np.arange(len(later)) >= row, 142),
        ),
    )
    other = lesson._replace(rows=rows, tables=lesson.tables._replace(chronicles=changed))
    before, after = (outputs(each)[0] for each in (lesson, other))
    assert same(select(before, ~later), select(after, ~later))
    assert not same(select(before, later), select(after, later))


@pytest.fixture(scope="module")
def one_decision(network, whole, long_table):
    """Its logits as a function of its request and its recall."""
    lesson, row = long_table
    request = requests.request_of(lane(whole[1](lesson)[1], row), True)
    entries = np.random.default_rng(0).normal(size=(3, 2, 2, 100, 4)).astype(np.float32)
    recall = Recall(entries, *(np.array([number]) for number in (5, 70, 90)))

    @jax.jit
    def model(model, request, recall):
        entries = [Entry(*entry) for entry in recall.entries]
        return model(request, recall._replace(entries=entries)).logits[0]

    return partial(model, network.module()), select(request, None), recall


def test_each_input_reaches_the_output(one_decision):
    logits, request, recall = one_decision
    memory = request.memory
    changes = {
        "match length": request._replace(anchors=np.roll(request.anchors, 3)),
        "profiles": request._replace(memory=memory._replace(profiles=memory.profiles + 1)),
        "summaries": request._replace(memory=memory._replace(summaries=memory.summaries + 1)),
        "successors": request._replace(rows=request.rows._replace(coded=request.rows.coded // 2)),
    }
    for name, changed in changes.items():
        assert not same(logits(changed, recall), logits(request, recall)), name
    for reader, token, is_seen in (
        (0, 70, 1),
        (0, 69, 0),
        (1, 5, 1),
        (1, 4, 0),
        (2, 89, 1),
        (2, 90, 0),
    ):
        changed = recall._replace(
            entries=jnp.asarray(recall.entries).at[reader, :, :, token].add(1)
        )
        assert same(logits(request, changed), logits(request, recall)) != is_seen, (reader, token)


def test_a_successor_row_affects_only_its_owners_score(one_decision):
    logits, request, recall = one_decision
    for row, owner in enumerate(request.rows.action[0, :16].tolist()):
        coded = request.rows.coded.copy()
        coded[0, row] += 999
        changed = logits(request._replace(rows=request.rows._replace(coded=coded)), recall)
        assert np.flatnonzero(changed != logits(request, recall)).tolist() == [owner] * (owner >= 0)


def test_gradients_flow_through_the_history(network):
    def score(model, tokens):
        _, entries = model.encode(tokens, jnp.arange(6), jnp.tri(6, dtype=bool), recompute=True)
        return entries[-1].values[:, 4].sum()

    gradient = jax.jit(jax.grad(score, 1))(network.module(), np.eye(6, 8, dtype=np.float32))
    assert gradient.any(1).tolist() == [True] * 5 + [False]


def test_hidden_labels(whole, long_table):
    lesson, row = long_table
    values, counts = jax.jit(whole[0].hidden_labels)(lesson)
    view, chronicle = lane(lesson.rows.view, row), lane(lesson.tables.chronicles, (0, 1))
    assert values[row] == chronicle.settlement.changes[view.seat] / 64
    assert counts[row, :, 3].sum() == 84 - view.draws.sum()
    melds = (view.melds.kind[(view.seat + 2) % 4] > 0).sum()
    assert counts[row, :, 1].sum() == 13 - 3 * melds


@pytest.fixture(scope="module")
def exports(network, tmp_path_factory):
    folder = tmp_path_factory.mktemp("transformer")
    for to in ("numpy", "torch"):
        export(network, folder / to, to)
    return folder


@pytest.mark.parametrize("to", ["numpy", "torch"])
def test_an_exports_cached_logits_are_those_of_whole_tables(network, whole, exports, to):
    assert load_network(exports / to).digest == network.digest
    compound = next(each for each in whole[2] if requests.is_compound(legal(each)).any())
    with exported_agent(exports / to) as agent:
        for lesson in (whole[2][0], compound):
            expected, views = jax.device_get(whole[1](lesson))
            for row in np.flatnonzero(lesson.weight):
                view, mask = lane(views, row), legal(lesson)[row]
                for _ in range(1 + (row % 16 == 0)):  # asking twice must change nothing
                    found = agent.logits(view)[0]
                    agent.took(view, lesson.rows.action[row])
                np.testing.assert_allclose(found[mask], expected.logits[row, mask], atol=2e-4)


CLIENT = """
import json, sys
sys.modules["jax"] = sys.modules["mjjax"] = None
sys.path.insert(0, sys.argv[1])
from mjjax_runtime import Agent
from mjjax_runtime.deploy.platform_seat import PlatformSeat

agent, log, said = Agent(sys.argv[1]), json.load(sys.stdin), []
seats = [PlatformSeat(agent, seat, len(log["blocks"]), switches=["report"]) for seat in range(4)]
for block in log["blocks"]:
    for seat, hand in zip(seats, block["start_hands"]):
        seat.start_game(block["dealer"], hand)
    for event in block["events"]:
        for phase in ("response_peng", "response_chi") if seats[0].view().phase == 3 else ("draw",):
            asked = [(number, seat.act(phase)) for number, seat in enumerate(seats)]
            moves = [dict(body, seat=number) for number, body in asked if body["action"] != "pass"]
            if moves:
                said += moves
                break
        for number, seat in enumerate(seats):
            hidden = event["type"] == "tile_drawn" and event["seat"] != number
            seat.feed(dict(event, tile="") if hidden else event)
print(json.dumps(said))
"""


def test_the_platform_agent_makes_the_moves_of_a_tournament(network, exports, few_lanes, tmp_path):
    terms = Terms(24, seed=1, duel=True, lengths=(3,), records=True)
    tournament(HANGZHOU, {"a": exports / "numpy", "b": exports / "numpy"}, terms, tmp_path)
    log = json.loads((tmp_path / "records/games.jsonl").read_text().splitlines()[0])
    verbs = {"tile_discarded": "discard", "round_ended": "hu"}
    expected = [
        (event["seat"], verbs.get(event["type"], event["type"]), event.get("tile"))
        for block in log["blocks"]
        for event in block["events"]
        if event["type"] != "tile_drawn" and event["seat"] >= 0
    ]
    command = [OLD_PYTHON or sys.executable, "-c", CLIENT, exports / "numpy"]
    said = json.loads(subprocess.check_output(command, input=json.dumps(log), text=True))
    assert [
        (m["seat"], m["action"], m["tile"] * (m["action"] != "hu") or None) for m in said
    ] == expected
