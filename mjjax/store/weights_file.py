"""Reads our weights format: an `.npz` of named arrays, with a JSON header under `header`.

An export is a folder of weights, with a manifest that lists them.
"""

from __future__ import annotations

import json
import os
from typing import Any

import numpy as np

FORMAT, EXPORT_FORMAT = "mjjax-weights", "mjjax-export"
VERSION = 1
VALUE_HEAD = "value_head/"  # the prefix of the arrays that PPO adds
VALUE_HEAD_VERSION = 2  # of a weights file that has them
FILE_NAME, MANIFEST = "weights.npz", "export.json"


def read_weights(path: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The header, and the arrays as float32. Nothing in the file is ever run."""
    with np.load(path, allow_pickle=False) as stored:
        header = json.loads(stored["header"].item()) if "header" in stored else {}
        _check(header, FORMAT, "weights file", VALUE_HEAD_VERSION)
        return header, {
            name: stored[name].astype(np.float32) for name in stored if name != "header"
        }


def read_manifest(folder: str) -> dict[str, Any]:
    """An export's `members`, each a weights header with its `file`, and all its `files`."""
    with open(os.path.join(folder, MANIFEST), encoding="utf-8-sig") as stream:
        manifest = json.load(stream)
    _check(manifest, EXPORT_FORMAT, "export", VERSION)
    if not manifest["members"]:
        raise ValueError("it has no network")
    return manifest


def _check(header: dict[str, Any], expected_format: str, what: str, latest_version: int) -> None:
    if header.get("format") != expected_format:
        raise ValueError(f"it is not an mjjax {what}")
    version = header["version"]
    if version not in range(1, latest_version + 1):
        raise ValueError(f"its format is version {version}; upgrade mjjax to read it")
