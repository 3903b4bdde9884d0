import gc
import os
from functools import partial
from pathlib import Path

import jax
import pytest

# Two devices, so that everything sharded is tested sharded.
jax.config.update("jax_num_cpu_devices", 2)
gc.set_threshold(100_000)  # as the commands do
# The suite is mostly compilation, which these halve. An unknown flag is fatal, hence the version.
if jax.__version_info__ < (0, 11):
    os.environ["XLA_FLAGS"] = (
        "--xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=1 "
        "--xla_llvm_disable_expensive_passes=true"
    )

SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory):
    """One cache for all workers and the commands that they start, away from the user's own."""
    folder = tmp_path_factory.getbasetemp().parent / "mjjax-compilations"
    jax.config.update("jax_compilation_cache_dir", str(folder))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAX_COMPILATION_CACHE_DIR", str(folder))
        yield


@pytest.fixture(scope="session", autouse=True)
def brief_parity_checks():
    """An export in this process checks itself on one game; those of commands play all three."""
    from mjjax.deploy.parity import check_parity

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mjjax.deploy.export.check_parity", partial(check_parity, games=1))
        yield


@pytest.fixture(scope="session")
def mcr_data():
    if not (SHARED / "mcr").is_dir():
        pytest.skip("the judge's reference data (../shared/data/mcr) is not here")
    return SHARED / "mcr"


@pytest.fixture(scope="session")
def plain_games():
    from plain_mcr import PlainGame

    return [PlainGame(seed) for seed in range(500)]


@pytest.fixture(scope="session")
def hangzhou_data():
    if not (SHARED / "hangzhou").is_dir():
        pytest.skip("the platform's reference data (../shared/data/hangzhou) is not here")
    return SHARED / "hangzhou"


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that the two workers end together."""
    slow = ("transformer", "branching_history", "cli", "export", "reinforcement", "shipped")
    slow += ("conformance", "table_training", "tournaments")
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in slow)
