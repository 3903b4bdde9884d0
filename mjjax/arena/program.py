"""Runs a bot program as Botzone does: in JSON or simple mode, kept running or restarted."""

import dataclasses
import json
import os
import re
import selectors
import shlex
import shutil
import signal
import subprocess
import time
from contextlib import closing, suppress
from itertools import chain, product

from ..core.errors import InputError
from ..mcr.protocol import KEEP_RUNNING

_MOST_OUTPUT = 1 << 20  # bytes a turn
_MARKER = KEEP_RUNNING.encode()


class Failure(Exception):
    """A run that gave no answer. `verdict` is Botzone's code for it."""

    def __init__(self, verdict: str, cause: str) -> None:
        super().__init__(cause)
        self.verdict = verdict


@dataclasses.dataclass(frozen=True)
class Program:
    command: tuple[str, ...]
    time_limit: float  # seconds a turn; doubled on the first
    json: bool = True
    stays: bool = False  # whether it asks to be kept running; if not, its input is closed

    @classmethod
    def probed(cls, command: str, time_limit: float) -> "Program":
        """Finds how the program talks, from its answer to a game's first request."""
        try:
            words = tuple(shlex.split(command))
        except ValueError as error:
            raise InputError(f"botzone:{command}: {error}") from error
        if not words or not shutil.which(words[0]):
            raise InputError(f"botzone:{command}: there is no such program, or it cannot be run")
        for stays, uses_json in product((False, True), (True, False)):
            program = cls(words, time_limit, uses_json, stays)
            with closing(Bot(program)) as bot, suppress(Failure):
                if bot.ask("0 0 0") == "PASS":
                    return dataclasses.replace(program, stays=bot.asked_to_stay)
        for script in words[1:]:
            # A word with spaces may be a shell's whole command.
            if re.fullmatch(r"\S+\.(py|zip)", script) and not os.path.exists(script):
                raise InputError(f"botzone:{command}: there is no file {script}")
        return cls(words, time_limit)  # it fails at once, as its games will show


class Bot:
    """One seat's run of a program, for one game."""

    def __init__(self, program: Program) -> None:
        self.program, self.asked_to_stay = program, False
        self._requests: list[str] = []
        self._responses: list[str] = []
        self._data = {"data": "", "globaldata": ""}
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, request: str) -> str:
        """The answer to the next request, or a `Failure`."""
        self._requests.append(request)
        output = b""
        if self._process:
            output = self._exchange(json.dumps(request) if self.program.json else request)
        if not output.strip():  # it was not running, or it left quietly after its last answer
            self._start()
            output = self._exchange(self._history())
        self._responses.append(self._read(output.decode(errors="replace")))
        return self._responses[-1]

    def close(self) -> None:
        """Stops the program and whatever it started."""
        if self._process:
            with self._process, suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process = None

    def _start(self) -> None:
        self.close()
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            self.program.command, 0, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )

    def _history(self) -> str:
        if self.program.json:
            turns = {"requests": self._requests, "responses": self._responses}
            return json.dumps({**turns, **self._data, "time_limit": self.program.time_limit})
        lines = chain.from_iterable(zip(self._requests, self._responses))
        data = "\n".join(self._data.values()).rstrip("\n").splitlines()
        return "\n".join([str(len(self._requests)), *lines, self._requests[-1], *data])

    def _read(self, output: str) -> str:
        if not self.program.json:
            response, _, data, shared, *_ = *output.lstrip("\r\n").splitlines(), "", "", "", ""
            self._data = {"data": data, "globaldata": shared or self._data["globaldata"]}
            return response.rstrip()
        try:
            reply = json.loads(output)
            self._data |= {name: reply[name] for name in self._data if name in reply}
            return str(reply["response"])
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise Failure("NJ", f"wrote {output!r:.60}, not JSON with a response") from error

    def _exchange(self, line: str) -> bytes:
        """Sends input, and returns what the program writes before its marker or its exit."""
        assert self._process
        limit = self.program.time_limit * (2 if len(self._requests) == 1 else 1)
        deadline = time.monotonic() + limit
        try:
            output, errors = self._pump(self._process, f"{line}\n".encode(), deadline)
            self.asked_to_stay = _MARKER in output
            status = 0 if self.asked_to_stay else self._process.wait(deadline - time.monotonic())
        except (TimeoutError, subprocess.TimeoutExpired) as error:
            self.close()
            raise Failure("TLE", f"took more than {limit:g} s") from error
        if not (self.asked_to_stay and self.program.stays):
            self.close()
        if status:
            last_words = errors.decode(errors="replace").strip().rpartition("\n")[2]
            raise Failure("RE", f"exited with status {status}: {last_words:.200}")
        return output.partition(_MARKER)[0]

    def _pump(
        self, process: subprocess.Popen[bytes], unsent: bytes, deadline: float
    ) -> tuple[bytes, bytes]:
        """Its output up to the marker or the end, and the tail of its errors."""
        stdin, stdout, stderr = process.stdin, process.stdout, process.stderr
        assert stdin and stdout and stderr  # noqa: PT018
        read = {stdout.fileno(): b"", stderr.fileno(): b""}
        os.set_blocking(stdin.fileno(), False)
        with selectors.DefaultSelector() as pipes:
            pipes.register(stdin, selectors.EVENT_WRITE)
            for pipe in read:
                pipes.register(pipe, selectors.EVENT_READ)
            while stdout in pipes.get_map() and _MARKER not in read[stdout.fileno()]:
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(read[stdout.fileno()]) > _MOST_OUTPUT:
                    raise Failure("OLE", f"wrote more than {_MOST_OUTPUT:,} bytes")
                for ready, _ in pipes.select(deadline - time.monotonic()):
                    if ready.fd not in read:
                        unsent = _send(ready.fd, unsent)
                        if not unsent:
                            pipes.unregister(stdin)
                        if not unsent and not self.program.stays:
                            stdin.close()
                    elif piece := os.read(ready.fd, 1 << 16):
                        read[ready.fd] += piece
                    else:
                        pipes.unregister(ready.fd)
                read[stderr.fileno()] = read[stderr.fileno()][-4096:]
        return read[stdout.fileno()], read[stderr.fileno()]


def _send(pipe: int, unsent: bytes) -> bytes:
    """What is left to send; nothing, if the program has stopped reading."""
    try:
        return unsent[os.write(pipe, unsent) :]
    except BrokenPipeError:
        return b""
