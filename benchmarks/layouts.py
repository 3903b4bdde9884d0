"""The default observation against kdens3's, which at a claim does not show the tile on offer.

    python benchmarks/layouts.py SET.npz

The same small network is trained on each, with the same batches.
"""

import sys
import tempfile
from pathlib import Path

from mjjax import use_machine
from mjjax.learn.cloning import clone
from mjjax.learn.cloning_config import CloningConfig
from mjjax.learn.dataset import Dataset
from mjjax.nets.resnet import ResNetConfig
from mjjax.store.network import Network


def main() -> None:
    use_machine()
    data = Dataset.load(Path(sys.argv[1]))
    for layout in ("kdens3", "default"):
        network = Network.new(data.game, ResNetConfig(layout, 32, 3, "dense", 128))
        with tempfile.TemporaryDirectory() as out:
            config = CloningConfig(steps=3000, save_every=3000, learning_rate=2e-3)
            result = clone(network, data, config, Path(out)).training
        print(
            layout, {name: f"{value:.1%}" for name, value in result.items() if "accuracy" in name}
        )


if __name__ == "__main__":
    main()
