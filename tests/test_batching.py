import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mjjax.core.backend import rare


def work(x, y):
    return x.sum() * y, x + y


def guarded(flag, x, y):
    return rare(flag, work, (x, y), (jnp.int32(-1), x), chunk=4)


def plain(flag, x, y):
    return jax.tree.map(lambda a, b: jnp.where(flag, a, b), work(x, y), (jnp.int32(-1), x))


def operands(shape, share):
    random = np.random.default_rng(0)
    x, y = random.integers(9, size=(*shape, 3)), random.integers(9, size=shape)
    return jnp.asarray(random.random(shape) < share), jnp.int32(x), jnp.int32(y)


@pytest.mark.parametrize("share", [0, 0.3, 1])
@pytest.mark.parametrize("shape", [(), (0,), (1,), (3,), (21,), (5, 1), (2, 3, 5)])
def test_equals_a_select_under_any_nesting(shape, share):
    ours, theirs = guarded, plain
    for _ in shape:
        ours, theirs = jax.vmap(ours), jax.vmap(theirs)
    args = operands(shape, share)
    jax.tree.map(np.testing.assert_array_equal, jax.jit(ours)(*args), theirs(*args))


@pytest.mark.parametrize("outer", [(0, 0, 0), (None, 0, None), (0, None, None)])
@pytest.mark.parametrize("inner", [(0, None, 0), (None, 0, 0), (None, None, 0)])
def test_unbatched_arguments(outer, inner):
    args = [
        arg[0 if i is None else slice(None), 0 if j is None else slice(None)]
        for arg, i, j in zip(operands((6, 5), 0.7), outer, inner)
    ]
    ours, theirs = (jax.vmap(jax.vmap(f, inner), outer)(*args) for f in (guarded, plain))
    jax.tree.map(np.testing.assert_array_equal, ours, theirs)


def test_only_flagged_lanes_are_worked_on():
    seen = []

    def watched(x):
        jax.debug.callback(lambda value: seen.append(int(value)), x)
        return x

    lanes = jnp.arange(100)
    run = jax.vmap(lambda x: rare(x % 40 == 7, watched, (x,), -x, chunk=2))
    jax.block_until_ready(run(lanes))
    jax.effects_barrier()
    assert sorted(seen) == [7, 47, 87, 87]


def test_numpy_skips_the_work():
    assert rare(np.False_, lambda: 1 / 0, (), 5) == 5
    assert rare(np.True_, lambda x: x + 1, (1,), 5) == 2
