"""A folder's plan: what lets a long command resume there, and stops another from overwriting it."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from .errors import InputError
from .files import reading, write_text

VERSION = 1
_FILE_NAME = "plan.json"


@contextmanager
def holding_folder(
    folder: Path,
    plan: Mapping[str, Any],
    ignoring: Collection[str] = (),
    rising: str | None = None,
    defaults: Mapping[str, Any] | None = None,
) -> Iterator[None]:
    """Claims a folder, and keeps any other process from working in it meanwhile."""
    claim_folder(folder, plan, ignoring, rising, defaults, dry_run=True)
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"{folder} is in use by a command that is still running") from error
    try:
        claim_folder(folder, plan, ignoring, rising, defaults)
        yield
    finally:
        lock.release()


def claim_folder(
    folder: Path,
    plan: Mapping[str, Any],
    ignoring: Collection[str] = (),
    rising: str | None = None,
    defaults: Mapping[str, Any] | None = None,
    *,
    dry_run: bool = False,
) -> None:
    """Starts a run in an empty folder, or checks that the folder holds this very run.

    `rising` names a limit in the plan that may have risen. None is no limit; it may replace any
    number and be replaced by any. `defaults` has the values of settings that the stored plan lacks.
    """
    plan = json.loads(json.dumps({"version": VERSION, **plan}))
    if folder.is_file() or (_has_output(folder) and not (folder / _FILE_NAME).exists()):
        raise InputError(f"{folder} is in use by something else; choose another --out")
    stored = read_plan(folder)
    if stored:
        stored = json.loads(json.dumps(defaults or {})) | stored
    changed = [name for name in plan | stored if plan.get(name) != stored.get(name)]
    has_risen = any(_is_limit_allowed(plan[n], stored.get(n, 0)) for n in changed if n == rising)
    for name in changed if stored else ():
        if name not in ignoring and not (name == rising and has_risen):
            raise InputError(
                f"{folder} holds a different run: its {name} is {stored.get(name)}, "
                f"not {plan.get(name)}; choose another --out"
            )
    if (not stored or has_risen) and not dry_run:
        write_text(folder / _FILE_NAME, json.dumps(plan, indent=2) + "\n")


def read_plan(directory: Path) -> dict[str, Any]:
    """Returns the plan of the run in `directory`, or {} if no run there has written output."""
    file = directory / _FILE_NAME
    if not file.is_file():
        return {}
    with reading(file, "the run's plan"):
        plan = json.loads(file.read_text(encoding="utf-8"))
        return plan if plan["version"] > VERSION or _has_output(directory) else {}


def _has_output(directory: Path) -> bool:
    """A run that failed before it wrote anything but its plan leaves the directory free."""
    paths = (path for path in directory.rglob("[!.]*") if path != directory / _FILE_NAME)
    return any(path.is_file() and path.stat().st_size for path in paths)


def _is_limit_allowed(limit: int | None, stored_limit: int | None) -> bool:
    return limit is None or stored_limit is None or limit > stored_limit
