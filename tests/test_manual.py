"""The manual's commands use options that exist."""

import re
import runpy
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import pytest

from mjjax.cli import COMMANDS, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "mjjax/weights/README.md", *ROOT.glob("docs/*.md")]
PROGRAM = rf"mjjax (?:{'|'.join(COMMANDS)})\b|\b(?:train|eval|export|tools)/\w+\.py"
OPTION = r"(?<![\w-])--\w[\w-]*"


def documented():
    options = defaultdict(set)
    for page in PAGES:
        for program, rest in re.findall(rf"({PROGRAM})([^`\n#]*)", page.read_text("utf-8")):
            options[program].update(re.findall(OPTION, rest))
    return {program: found for program, found in sorted(options.items()) if found}


@pytest.mark.parametrize(("program", "options"), documented().items(), ids=documented())
def test_documented_options_exist(program, options, capsys, monkeypatch):
    with suppress(SystemExit):
        if program.endswith(".py"):
            monkeypatch.setattr(sys, "argv", [program, "--help"])
            runpy.run_path(str(ROOT / program), run_name="__main__")
        else:
            main([*program.split()[1:], "--help"])
    assert options <= set(re.findall(OPTION, capsys.readouterr().out))
