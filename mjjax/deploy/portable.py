"""Copies the modules that need only numpy, rewritten to run on Python 3.6."""

import ast
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

PACKAGE = "mjjax_runtime"
# They import only each other, numpy and the standard library; a test holds them to it.
MODULES = {
    "core": (
        *("backend", "choices", "claims", "distance", "errors", "layout"),
        *("moves", "suit_layout", "suits", "tiles", "tracker", "turns", "view"),
    ),
    "hangzhou": (
        *("actions", "choices", "features", "history", "measures", "memory", "notation"),
        *("observe", "race", "requests", "rules", "shapes", "successors", "switches"),
        "suit_layout",
    ),
    "mcr": (
        *("actions", "choices", "fan", "fan_list", "notation", "observe", "patterns"),
        *("planning", "protocol", "routes", "rules", "shapes", "suit_layout", "tactics"),
    ),
    "nets": ("ensemble", "output", "scorer", "suit_net"),
    "nets/transformer": ("actions", "history", "layers", "memory", "model", "state"),
    "store": ("weights_file",),
    "deploy": (
        "botzone_bot",
        "cached_transformer",
        "demo",
        "numpy_resnet",
        "platform_seat",
        "runtime",
    ),
}
TORCH_MODULES = ("torch_kit", "torch_resnet", "torch_runtime")  # in `deploy`


class _WithoutTypes(ast.NodeTransformer):
    """Annotations are the only place where the modules use syntax newer than 3.6."""

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        return None if node.module == "__future__" else node

    def visit_If(self, node: ast.If) -> ast.AST | None:
        return None if ast.unparse(node.test) == "TYPE_CHECKING" else self.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.annotation = ast.Name("object")  # a NamedTuple's fields need one
        return node


def copy_runtime(folder: Path, with_torch: bool = False) -> None:
    """Writes the package `mjjax_runtime` into the folder."""
    for package, modules in MODULES.items():
        target = folder / PACKAGE / package
        target.mkdir(parents=True)
        (target / "__init__.py").touch()
        for module in modules + TORCH_MODULES * (with_torch and package == "deploy"):
            _copy(f"{package}/{module}.py", target / f"{module}.py")
    weights = "mcr/planner.json"
    (folder / PACKAGE / weights).write_bytes((resources.files("mjjax") / weights).read_bytes())
    kit = "torch_kit" if with_torch else "numpy_kit"
    _copy(f"deploy/{kit}.py", folder / PACKAGE / "nets/kit.py")
    entry = "torch_runtime import TorchAgent" if with_torch else "runtime import Agent"
    (folder / PACKAGE / "__init__.py").write_text(f"from .deploy.{entry} as Agent\n")


def _copy(module: str, target: Path) -> None:
    source = (resources.files("mjjax") / module).read_text("utf-8")
    target.write_text(ast.unparse(_WithoutTypes().visit(ast.parse(source))) + "\n", "utf-8")


@contextmanager
def exported_agent(folder: Path) -> Iterator[Any]:
    """The agent of an export that we have just written, running the very code that it holds."""
    code = folder / "bot.zip" if (folder / "bot.zip").exists() else folder
    found = PathFinder.find_spec(PACKAGE, [str(code)])
    assert found and found.loader  # noqa: PT018

    def loaded() -> dict[str, Any]:
        return {n: sys.modules.pop(n) for n in list(sys.modules) if n.partition(".")[0] == PACKAGE}

    others, package = loaded(), module_from_spec(found)  # the caller may be using another export
    sys.modules[PACKAGE] = package
    try:
        found.loader.exec_module(package)
        yield package.Agent(folder)
    finally:
        loaded()
        sys.modules.update(others)
