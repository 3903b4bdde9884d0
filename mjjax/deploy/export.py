"""Export to numpy, torch and Botzone: folded fp16 weights, and code that runs them."""

import json
import shutil
import tempfile
import zipapp
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..core.errors import InputError
from ..core.files import reading
from ..store import state_dicts
from ..store.network import Network
from ..store.weights_file import EXPORT_FORMAT, MANIFEST, VERSION, read_manifest
from .parity import check_parity
from .portable import copy_runtime, exported_agent

Target = Literal["numpy", "torch", "botzone"]
BOTZONE_STORAGE = 256 << 20


def export(
    networks: Network | Sequence[Network],
    out: Path,
    to: Target = "numpy",
    *,
    keep_running: bool = True,
) -> None:
    """Exports a network or an ensemble. `keep_running` is for a Botzone bot.

    An earlier export in `out` is replaced, but only once the new one has passed its check.
    """
    networks = [networks] if isinstance(networks, Network) else list(networks)
    if to == "botzone" and networks[0].game.name != "mcr":
        raise InputError(f"Botzone plays mcr, not {networks[0].game.name}")
    stale = _earlier_export(out)
    folded = [network.for_play() for network in networks]
    if any(np.abs(a).max() > np.finfo(np.float16).max for n in folded for a in n.arrays.values()):
        raise InputError("some weights are too large for fp16")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".export-") as scratch:
        folder = Path(scratch)
        if to == "botzone":
            names = _write_botzone(folded, folder, keep_running)
        else:
            names = (_write_torch if to == "torch" else _write_numpy)(folded, folder)
        (folder / "README.md").write_text(_template(f"{to}.md"), encoding="utf-8")
        manifest: dict[str, Any] = {
            "format": EXPORT_FORMAT,
            "version": VERSION,
            "to": to,
            "members": [{"file": name, **n.header} for name, n in zip(names, folded, strict=True)],
            "files": sorted(_files_in(folder)),
        }
        (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
        with exported_agent(folder) as agent:
            check_parity(networks, agent)
        for name in stale:
            (out / name).unlink()
        # The manifest goes first, so that a folder left half-filled is known as an export.
        for name in (MANIFEST, *manifest["files"]):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(folder / name, out / name)


def _write_numpy(networks: Sequence[Network], folder: Path) -> list[str]:
    names = _numbered("weights", ".npz", len(networks))
    for name, network in zip(names, networks, strict=True):
        network.save(folder / name, np.float16)
    copy_runtime(folder)
    (folder / "__main__.py").write_text(_template("numpy_main.txt"), encoding="utf-8")
    return names


def _write_torch(networks: Sequence[Network], folder: Path) -> list[str]:
    torch = state_dicts.import_torch()
    names = _numbered("model", ".pt", len(networks))
    for name, network in zip(names, networks, strict=True):
        state = state_dicts.to_state_dict(network.config, network.arrays)
        torch.save({key: torch.tensor(array).half() for key, array in state.items()}, folder / name)
    copy_runtime(folder, with_torch=True)
    (folder / "model.py").write_text(_template("torch_model.txt"), encoding="utf-8")
    return names


def _write_botzone(networks: Sequence[Network], folder: Path, keep_running: bool) -> list[str]:
    # An account's bots share one `data` folder, so a file's name must be its own.
    names = [f"data/mjjax-{network.digest[:12]}.npz" for network in networks]
    for name, network in zip(names, networks, strict=True):
        network.save(folder / name, np.float16)
    if (size := sum(file.stat().st_size for file in folder.glob("data/*"))) > BOTZONE_STORAGE:
        raise InputError(f"the weights take {size >> 20} MiB, and Botzone stores 256")
    with tempfile.TemporaryDirectory() as scratch:
        copy_runtime(Path(scratch))
        main = _template("botzone_main.txt").format(files=names, keep_running=keep_running)
        Path(scratch, "__main__.py").write_text(main, encoding="utf-8")
        zipapp.create_archive(scratch, folder / "bot.zip", compressed=True)
    return names


def _earlier_export(out: Path) -> set[str]:
    """The files of the export in `out`. Anything else there is refused."""
    present = _files_in(out)
    known = set()
    if MANIFEST in present:
        with reading(out / MANIFEST, "the export's manifest"):
            known = {MANIFEST, *read_manifest(str(out))["files"]}
    if out.is_file() or present - known:
        example = min(present - known, default=out.name)
        raise InputError(
            f"{out} holds something other than an export ({example}); choose another --out"
        )
    return present


def _files_in(folder: Path) -> set[str]:
    inside = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        p.as_posix() for p in inside if not any(s.startswith((".", "__pycache__")) for s in p.parts)
    }


def _numbered(stem: str, suffix: str, count: int) -> list[str]:
    return [f"{stem}{f'-{number + 1}' * (count > 1)}{suffix}" for number in range(count)]


def _template(name: str) -> str:
    return (resources.files(__package__) / "templates" / name).read_text(encoding="utf-8")
