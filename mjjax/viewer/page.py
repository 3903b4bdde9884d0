"""Fills the pages' templates. Text reaches a page only as JSON, or escaped inside a picture."""

from typing import Any

import jinja2

from . import faces
from .dialects import DIALECTS
from .picture import VIEW_BOX


def render(name: str, data: Any) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    names = {face: faces.name_of(face) for dialect in DIALECTS.values() for face in dialect.faces}
    return pages.get_template(f"{name}.html").render(
        data=data, names=names, definitions=faces.definitions(), view_box=VIEW_BOX
    )
