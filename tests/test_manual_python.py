"""The manual's Python blocks run."""

import re
from pathlib import Path

import jax
import pytest

import mjjax

ROOT = Path(__file__).parents[1]
BLOCKS = {
    f"{page.name}-{index}": block
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    for index, block in enumerate(
        re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text("utf-8"))
    )
}


@pytest.mark.parametrize("name", BLOCKS)
def test_a_python_block_runs(name, tmp_path, monkeypatch):
    code = compile(BLOCKS[name], name, "exec")
    if "mjjax_runtime" in BLOCKS[name]:  # it needs an export and a platform's events
        return
    if "pettingzoo" in BLOCKS[name]:
        pytest.importorskip("pettingzoo")
    monkeypatch.chdir(tmp_path)
    env = mjjax.make("mcr")
    # Short blocks assume these names.
    exec(code, {"jax": jax, "mjjax": mjjax, "env": env, "state": env.init(jax.random.key(0))})
