"""kdens3's files, against a torch network written from the published description."""

import os

import numpy as np
import pytest
import torch
from torch import nn

from mjjax.core.errors import InputError
from mjjax.deploy.export import export
from mjjax.store.specs import load_network

PLANES = np.random.default_rng(0).integers(2, size=(5, 38, 4, 9), dtype=np.int8)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.c1, self.b1 = nn.Conv2d(6, 6, 3, padding=1, bias=False), nn.BatchNorm2d(6)
        self.c2, self.b2 = nn.Conv2d(6, 6, 3, padding=1, bias=False), nn.BatchNorm2d(6)

    def forward(self, x):
        return (x + self.b2(self.c2(self.b1(self.c1(x)).relu()))).relu()


@pytest.fixture(scope="module")
def published():
    """Its training state dict, its fused one and its logits."""
    torch.manual_seed(0)
    model = nn.Sequential()
    model.stem = nn.Sequential(nn.Conv2d(38, 6, 3, 1, 1, bias=False), nn.BatchNorm2d(6), nn.ReLU())
    model.body = nn.Sequential(*(Block() for _ in range(11)))
    model.foot = nn.Sequential(nn.Flatten(), nn.Linear(216, 16), nn.ReLU(), nn.Linear(16, 235))
    for norm in (part for part in model.modules() if isinstance(part, nn.BatchNorm2d)):
        for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
            nn.init.uniform_(values, 0.2, 0.9)
    layers = {"stem": model.eval().stem[:2]}
    for number, block in enumerate(model.body):
        layers[f"body.{number}.c1"], layers[f"body.{number}.c2"] = (
            (block.c1, block.b1),
            (block.c2, block.b2),
        )
    fused = model.foot.state_dict(prefix="foot.")
    for name, layer in layers.items():
        fused |= nn.utils.fuse_conv_bn_eval(*layer).state_dict(prefix=f"{name}.")
    return model.state_dict(), fused, model(torch.tensor(PLANES).float()).detach().numpy()


@pytest.mark.parametrize("name", ["net.bn.pkl", "net.pkl", "net.npz", "net_fp16.npz"])
def test_each_kind_of_file_gives_the_torch_networks_logits(published, tmp_path, name):
    training, fused, logits = published
    if name.endswith(".pkl"):
        state = training if ".bn." in name else fused
        torch.save(state, tmp_path / name, _use_new_zipfile_serialization=False)
    else:
        dtype = np.float16 if "fp16" in name else np.float32
        arrays = {key: tensor.numpy().astype(dtype) for key, tensor in fused.items()}
        np.savez_compressed(tmp_path / name, meta_blocks=[11], **arrays)
    network = load_network(tmp_path / name)
    assert network.config.folded == (".bn." not in name)
    np.testing.assert_allclose(
        network.module()(PLANES).logits, logits, atol=1e-2 if "16" in name else 1e-4
    )


def test_a_torch_export_has_the_fused_keys_and_reads_back(published, tmp_path):
    training, fused, _ = published
    torch.save(training, tmp_path / "net.pkl")
    export(load_network(tmp_path / "net.pkl"), tmp_path / "out", "torch")
    state = torch.load(tmp_path / "out/model.pt", weights_only=True)
    assert {name: tensor.dtype for name, tensor in state.items()} == dict.fromkeys(
        fused, torch.half
    )
    for name, tensor in fused.items():
        np.testing.assert_allclose(state[name].float(), tensor, atol=1e-3, err_msg=name)
    alone = (tmp_path / "out/model.pt").read_bytes()
    (tmp_path / "alone.pt").write_bytes(alone)
    assert load_network(tmp_path / "alone.pt").digest == load_network(tmp_path / "out").digest


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"body.3.c2.bias": None}, "body.3.c2.bias is missing"),
        ({"value.weight": torch.zeros(1)}, "value.weight is unexpected"),
        ({"stem.weight": torch.zeros(6, 44, 3, 3)}, "reads 44 planes"),
        ({"stem.weight": None}, "nor one of kdens3's"),
        ({"foot.3.bias": torch.zeros(34)}, "do not fit"),
        ({"foot.3.bias": torch.full((235,), torch.nan)}, "not finite"),
        ({"meta_blocks": torch.tensor([40])}, "but has 11"),
        ({"epoch": 3}, "not a bare state dict"),
    ],
)
def test_a_mismatch_is_refused(published, tmp_path, change, cause):
    state = {name: value for name, value in (published[1] | change).items() if value is not None}
    torch.save(state, tmp_path / "net.pkl")
    with pytest.raises(InputError, match=cause):
        load_network(tmp_path / "net.pkl")


def test_a_file_is_never_run_and_a_damaged_one_is_named(published, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    file = tmp_path / "net.pkl"
    torch.save({"stem.weight": Trap()}, file, _use_new_zipfile_serialization=False)
    trapped = file.read_bytes()
    torch.save(published[1], file, _use_new_zipfile_serialization=False)
    whole = file.read_bytes()
    for content in (
        trapped,
        b"",
        b"text",
        *(whole[:cut] for cut in (28, *range(7, len(whole), 1999))),
    ):
        file.write_bytes(content)
        with pytest.raises(InputError, match=r"net.pkl: cannot load weights"):
            load_network(file)
    assert not (tmp_path / "ran").exists()
