import dataclasses
import json
from functools import partial
from itertools import cycle

import jax
import numpy as np
import pytest
from flax import nnx
from helpers import MCR, same

from mjjax.core.errors import InputError
from mjjax.deploy.runtime import Agent
from mjjax.nets import convolution
from mjjax.nets.convolution import convolve
from mjjax.nets.resnet import ResNetConfig
from mjjax.store.network import Network


def unsettled(head):
    """A small network whose BatchNorm is far from doing nothing."""
    network = Network.new(MCR, ResNetConfig("default", width=8, depth=3, head=head, hidden=16))
    random = np.random.default_rng(0)
    arrays = {
        name: array + random.uniform(0.1, 0.6, array.shape).astype(np.float32) * ("norm" in name)
        for name, array in network.arrays.items()
    }
    return dataclasses.replace(network, arrays=arrays)


def test_the_kdens3_preset_has_the_published_size():
    network = Network.preset("kdens3")
    assert (network.parameters, network.folded().parameters) == (14_341_355, 14_330_987)


def test_a_preset_is_the_same_every_time():
    assert Network.preset("mcr-small").digest == Network.preset("mcr-small").digest


@pytest.mark.parametrize("boards", [2, 6, 8, 128])
def test_the_convolution_and_its_gradient_equal_xlas(boards):
    shapes = (4, 9, 32, boards), (3, 3, 32, 18), (4, 9, 18, boards)
    x, kernel, cotangent = (jax.random.normal(jax.random.key(0), shape) for shape in shapes)
    order = "HWCN", "HWIO", "HWCN"
    xlas = partial(
        jax.lax.conv_general_dilated, window_strides=(1, 1), padding="SAME", dimension_numbers=order
    )
    ours, theirs = (
        (y, *back(cotangent)) for y, back in (jax.vjp(f, x, kernel) for f in (convolve, xlas))
    )
    for found, expected in zip(ours, theirs):
        assert np.linalg.norm(found - expected) < 1e-5 * np.linalg.norm(expected)


@pytest.mark.parametrize(("channels", "shares_kernel"), [(8, True), (128, True), (128, False)])
def test_a_mapped_convolution_equals_one_table_at_a_time(channels, shares_kernel):
    random = np.random.default_rng(0)
    x = random.standard_normal((7, 4, 9, 5, 2), np.float32)
    kernels = random.standard_normal((1 if shares_kernel else 7, 3, 3, 5, channels), np.float32)
    mapped = jax.jit(jax.vmap(convolve, (0, None if shares_kernel else 0)))
    found = mapped(x, kernels[0] if shares_kernel else kernels)
    expected = np.stack([convolve(*pair) for pair in zip(x, cycle(kernels))])
    assert np.linalg.norm(found - expected) < 1e-5 * np.linalg.norm(expected)


def test_a_tap_that_meets_only_zeros_gets_no_gradient():
    x, cotangent = jax.random.normal(jax.random.key(0), (2, 4, 9, 8, 16))
    first_suit = x.at[1:].set(0)
    (found,) = jax.vjp(partial(convolve, first_suit), np.ones((3, 3, 8, 8), np.float32))[1](
        cotangent
    )
    assert found[:2].all()
    assert not found[2].any()


@pytest.mark.parametrize("head", ["dense", "cells"])
def test_an_accelerators_order_of_axes_gives_the_cpus_results(head, monkeypatch):
    network = unsettled(head)
    planes = np.random.default_rng(1).integers(2, size=(6, *network.layout.shape), dtype=np.int8)

    def results():
        def of(model):
            board = model.trunk(planes, training=True)
            return model.head(board), model.summary(board), nnx.state(model, nnx.BatchStat)

        return jax.tree.leaves(jax.jit(of)(network.module()))

    on_cpu = results()
    monkeypatch.setattr(convolution, "on_cpu", lambda: False)
    assert convolution.axes() == "NHWC"
    for found, expected in zip(results(), on_cpu, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("head", ["dense", "cells"])
def test_folded_and_numpy_networks_give_the_same_logits(head, tmp_path):
    network = unsettled(head)
    planes = np.random.default_rng(1).integers(2, size=(6, *network.layout.shape), dtype=np.int8)
    expected = network.module()(planes).logits
    np.testing.assert_allclose(network.folded().module()(planes).logits, expected, atol=1e-4)
    network.folded().save(tmp_path / "weights.npz")
    np.testing.assert_allclose(
        Agent([tmp_path / "weights.npz"]).members[0].forward(planes), expected, atol=1e-4
    )


def test_the_runtime_refuses_unfolded_weights(tmp_path):
    unsettled("cells").save(tmp_path / "weights.npz")
    with pytest.raises(ValueError, match="training weights"):
        Agent([tmp_path / "weights.npz"])


def test_weights_round_trip(tmp_path):
    network = unsettled("cells")
    network.save(tmp_path / "weights.npz")
    loaded = Network.load(tmp_path)
    assert loaded.config == network.config
    assert same(dict(loaded.arrays), dict(network.arrays))


def test_a_value_head_is_saved_and_leaves_the_policy_unchanged(tmp_path):
    policy = unsettled("cells").folded()
    policy.with_value_head(seed=0).save(tmp_path / "weights.npz")
    loaded, planes = Network.load(tmp_path), np.ones((2, *policy.layout.shape), np.int8)
    output = loaded.module()(planes)
    assert output.value.tolist() == [0, 0]
    np.testing.assert_array_equal(output.logits, policy.module()(planes).logits)
    assert loaded.with_value_head(seed=1) is loaded
    assert loaded.for_play().digest == policy.digest != loaded.digest


@pytest.mark.parametrize(
    ("header", "arrays", "cause"),
    [
        ({"version": 3}, {}, "upgrade mjjax"),
        ({"game": "go"}, {}, "no game 'go'"),
        ({"format": "other"}, {}, "not an mjjax weights file"),
        ({"game": "hangzhou"}, {}, "reads planes"),
        ({}, {"hidden/bias": np.zeros(3)}, "do not fit"),
        ({}, {"hidden/bias": np.full(16, np.nan)}, "not finite"),
        ({}, {"hidden/bias": np.array([print])}, "allow_pickle"),
    ],
)
def test_damaged_weights_are_refused(header, arrays, cause, tmp_path):
    unsettled("cells").save(tmp_path / "weights.npz")
    stored = dict(np.load(tmp_path / "weights.npz"))
    stored["header"] = json.dumps(json.loads(str(stored["header"])) | header)
    np.savez(tmp_path / "weights.npz", **stored | arrays)
    with pytest.raises(InputError, match=cause):
        Network.load(tmp_path)
