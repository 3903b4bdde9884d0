"""The networks at a path: a weights file of ours or kdens3's, a run, a checkpoint or an export."""

from pathlib import Path

from ..core.errors import InputError
from ..core.files import open_npz, reading
from ..games import game_named
from ..nets.catalogue import config_from
from . import state_dicts
from .network import LARGEST_FILE, Network
from .weights_file import FILE_NAME, MANIFEST, read_manifest

_TORCH_SUFFIXES = (".pkl", ".pt", ".pth")


def networks_at(path: Path) -> list[Network]:
    if (path / MANIFEST).is_file():
        with reading(path, "the export"):
            files = [path / member["file"] for member in read_manifest(str(path))["members"]]
        return [_read(file) for file in files]
    if path.name == "checkpoints" and (steps := [p for p in path.glob("*") if p.name.isdigit()]):
        path = max(steps, key=lambda step: int(step.name))
    if path.is_dir() and not (path / FILE_NAME).exists():
        inside = [str(file.parent) for file in sorted(path.glob(f"*/{FILE_NAME}"))[:3]]
        hint = f"; did you mean {' or '.join(inside)}?" if inside else ""
        raise InputError(f"{path} is not a run or an export: it has no {FILE_NAME}{hint}")
    return [Network.load(path) if path.is_dir() else _read(path)]


def _read(file: Path) -> Network:
    with reading(file, "weights"):
        if file.suffix.lower() in _TORCH_SUFFIXES:
            return _from_state_dict(file, state_dicts.read_state_dict(file))
        with open_npz(file, LARGEST_FILE) as stored:
            if "header" not in stored:
                return _from_state_dict(file, dict(stored))
    return Network.load(file)


def _from_state_dict(file: Path, state: state_dicts.Arrays) -> Network:
    """A bare state dict is kdens3's, unless an export's manifest beside it says otherwise."""
    exported = (file.parent / MANIFEST).is_file()
    members = read_manifest(str(file.parent))["members"] if exported else []
    if header := next((member for member in members if member["file"] == file.name), None):
        game, config, training = (
            header["game"],
            config_from(header["network"]),
            header["training"],
        )
    else:
        game, config, training = "mcr", state_dicts.config_of(state), {"method": "imported"}
    return Network(
        game_named(game), config, state_dicts.from_state_dict(config, state), training
    ).checked()
