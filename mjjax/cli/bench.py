"""The command that checks and times this machine."""

import dataclasses
import json
from typing import Literal, get_args

from ..core.errors import InputError
from .output import name_devices, note, print_table

Part = Literal["check", "engines", "cloning", "reinforcement"]


@dataclasses.dataclass(frozen=True)
class Bench:
    """Check that this machine's devices give the CPU's results, and time them.

    The exit status is 1 if a check fails.
    """

    only: tuple[Part, ...] = ()
    """By default all, except that the small size leaves out reinforcement."""
    size: Literal["small", "large"] | None = None
    """Of the batches and networks; by default, small on a CPU and large on an accelerator."""
    seconds: float = 3.0
    """For each timing, once it is compiled."""
    torch_compile: bool | None = None
    """Whether cloning is also timed under `torch.compile`; by default only on an accelerator."""
    json: bool = False

    def run(self) -> int:
        if not 0 < self.seconds <= 3600:
            raise InputError(f"--seconds must be above zero and at most 3,600, not {self.seconds}")
        from ..bench import suite
        from ..bench.agreement import Agreement
        from ..core.devices import on_cpu
        from ..core.startup import use_machine

        use_machine()
        name_devices()
        is_large = self.size == "large" if self.size else not on_cpu()
        parts = self.only or get_args(Part)[: None if is_large else 3]
        torch_compile = not on_cpu() if self.torch_compile is None else self.torch_compile
        checks, figures, rows = [], [], []
        for result in suite.run_suite(parts, is_large, self.seconds, torch_compile):
            if isinstance(result, Agreement):
                checks.append(result._asdict())
                agreed = f"{result.compared - result.different:,} of {result.compared:,}"
                rows.append((result.name, agreed, "as on the CPU" + ": FAILED" * (not result.ok)))
            else:
                figures.append(result._asdict())
                rows.append((result.name, result.shown, result.unit))
            note("{}: {} {}".format(*rows[-1]))
        machine = suite.describe_machine()
        if self.json:
            print(json.dumps({"version": 1, **machine, "checks": checks, "figures": figures}))
        else:
            print(", ".join(f"{name} {value}" for name, value in machine.items()))
            print_table(("measure", "result", ""), rows)
        return int(not all(check["ok"] for check in checks))
