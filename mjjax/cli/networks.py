"""The commands that export and describe networks."""

import dataclasses
import json
from pathlib import Path
from typing import Any, Literal

from tyro.conf import Positional

from ..core.errors import InputError
from .output import note, printable


@dataclasses.dataclass(frozen=True, kw_only=True)
class Export:
    """Write a network or an ensemble for numpy, torch or Botzone, and check it."""

    spec: Positional[str]
    out: Path
    to: Literal["numpy", "torch", "botzone"] = "numpy"
    restarted: bool = False
    """For a Botzone bot that is not allowed to keep running: exit after each answer."""

    def run(self) -> int:
        if self.restarted and self.to != "botzone":
            raise InputError("--restarted goes with --to botzone")
        from ..core.startup import use_machine
        from ..deploy.export import export
        from ..store.specs import load_networks

        use_machine()
        export(load_networks(self.spec), self.out, self.to, keep_running=not self.restarted)
        note(f"exported and checked; {self.out / 'README.md'} says how to use it")
        return 0


@dataclasses.dataclass(frozen=True)
class Describe:
    """Say what a network or an ensemble is and how it was trained."""

    spec: Positional[str]
    json: bool = False

    def run(self) -> int:
        from ..store.specs import load_networks

        members: list[dict[str, Any]] = [
            {
                "game": network.game.name,
                "features": network.config.layout,
                "parameters": network.parameters,
                "digest": network.digest,
                "network": dataclasses.asdict(network.config),
                "training": dict(network.training),
            }
            for network in load_networks(self.spec)
        ]
        facts = members[0]
        if len(members) > 1:
            facts = {
                "game": facts["game"],
                "features": "+".join(dict.fromkeys(member["features"] for member in members)),
                "parameters": sum(member["parameters"] for member in members),
                "digest": "+".join(member["digest"] for member in members),
                "members": members,
            }
        lines = [json.dumps(facts)] if self.json else [f"{n}: {v}" for n, v in facts.items()]
        print(*map(printable, lines), sep="\n")
        return 0
