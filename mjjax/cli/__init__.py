"""The `mjjax` command: argument parsing and printing.

Each command is a dataclass whose `run` imports what it needs, so that help never loads JAX.
"""

import inspect
import io
import os
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from functools import partial, wraps
from typing import Any, NoReturn

from .. import __version__
from ..core.errors import InputError, Stopped
from .bench import Bench
from .networks import Describe, Export
from .output import note
from .quickstart import Quickstart
from .records import Data, Replay
from .reinforcing import Reinforcing, TrainBranch, TrainPpo
from .score import ScoreHangzhou, ScoreMcr
from .tournaments import Eval
from .training import TrainCloning, TrainDistill
from .viewing import Play, View

COMMANDS = {
    "quickstart": Quickstart,
    "replay": Replay,
    "score mcr": ScoreMcr,
    "score hangzhou": ScoreHangzhou,
    "data": Data,
    "train bc": TrainCloning,
    "train distill": TrainDistill,
    "train ppo": TrainPpo,
    "train branch": TrainBranch,
    "eval": Eval,
    "export": Export,
    "describe": Describe,
    "view": View,
    "play": Play,
    "bench": Bench,
}
_OUT_OF_MEMORY = re.compile("RESOURCE_EXHAUSTED|out of memory", re.IGNORECASE)


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status."""
    return _guarded(lambda: _run(list(sys.argv[1:] if arguments is None else arguments)))


def run_script(recipe: Callable[..., None]) -> NoReturn:
    """Runs a function as a command, with its parameters as options and a mistake as one line."""
    import tyro

    def run() -> int:
        signature = inspect.signature(recipe)
        given = wraps(recipe)(lambda *values, **named: signature.bind(*values, **named))
        options = _parse_with(partial(tyro.cli, given), sys.argv[0])
        recipe(*options.args, **options.kwargs)
        return 0

    sys.exit(_guarded(run))


def _guarded(work: Callable[[], int]) -> int:
    try:
        return work()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        note(" ".join(["mjjax:", *str(error).split()]))
        return 2
    except (MemoryError, RuntimeError) as error:  # XLA's and torch's are known by their text
        if isinstance(error, RuntimeError) and not _OUT_OF_MEMORY.search(str(error)):
            raise
        print("mjjax: out of memory; lower the size, batch, tables or games", file=sys.stderr)
        return 2
    except Stopped as stop:
        print(f"mjjax: {stop}", file=sys.stderr)
        return 128 + stop.signal
    except KeyboardInterrupt:
        print("mjjax: interrupted", file=sys.stderr)
        return 130


def _run(arguments: list[str]) -> int:
    for name, command in COMMANDS.items():
        if arguments[: len(name.split())] == name.split():
            options = arguments[len(name.split()) :]
            parsed = _parse(command, name, options)
            if isinstance(parsed, TrainCloning | Reinforcing) and (defaults := parsed.defaults()):
                parsed = _parse(command, name, options, default=defaults)
            return parsed.run()
    if arguments == ["--version"]:
        print(f"mjjax {__version__}")
        return 0
    if not arguments or {"-h", "--help"} & set(arguments[:2]):
        print("usage: mjjax COMMAND [--help]\n")
        for name, command in COMMANDS.items():
            print(f"  {name:16}{(command.__doc__ or '').splitlines()[0]}")
        return 0
    given = " ".join(arguments[: 2 if arguments[0] in ("train", "score") else 1])
    raise InputError(f"there is no command {given!r}; there are {', '.join(COMMANDS)}")


def _parse(command: Any, name: str, arguments: list[str], **settings: Any) -> Any:
    import tyro

    # A recipe may turn a flag on, so there a flag needs its opposite.
    pairs = () if issubclass(command, Reinforcing) else (tyro.conf.FlagCreatePairsOff,)
    style = (*pairs, tyro.conf.OmitArgPrefixes)
    parse = partial(tyro.cli, command, prog=f"mjjax {name}", args=arguments, config=style)
    return _parse_with(partial(parse, **settings), f"mjjax {name}")


def _parse_with(parse: Callable[[], Any], program: str) -> Any:
    with redirect_stderr(io.StringIO()) as complaint:
        try:
            return parse()
        except SystemExit as stop:
            if not stop.code:
                raise
    # tyro draws its complaint in a box, with a section for each cause after the title.
    text = re.sub(r"\x1b\[[0-9;]*m|[│╰╯]", " ", complaint.getvalue()).partition("\n")[2]
    sections = re.split(r"(?m)^[ ─-]*[─-]{3}[ ─-]*$", text)
    # A misspelt option is the cause of a missing one, whose help is left out.
    cause = max(filter(str.strip, sections), key=lambda part: "Unrecognized" in part, default="")
    cause = re.sub(r"(?m)^ {8}.*", "", cause) if "Missing from" in cause else cause
    raise InputError(f"{cause} (see {program} --help)")
