"""The rules on which the Hangzhou report and the platform differ, or that a room may set."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..core.backend import Array
from ..core.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping


class Switches(NamedTuple):
    """All bool[]. They are part of every view, so datasets and policies know their rules."""

    must_baotou: Array  # a hand that holds a wild may win only as baotou
    kong_lifts_must_baotou: Array  # except on a kong's replacement
    add_kong_in_cycle: Array  # a restricted seat may add to its peng
    baotou_per_shape: Array  # seven pairs is doubled only if it is baotou as seven pairs

    @property
    def words(self) -> list[str]:
        """As `parse_switches` takes them."""
        return [name if on else f"no-{name}" for name, on in zip(self._fields, self)]

    def changed(self, changes: Mapping[str, object]) -> Switches:
        for name, value in changes.items():
            if name not in self._fields:
                raise InputError(
                    f"{name!r:.40} is not a rule; there are " + ", ".join(self._fields)
                )
            if value not in (True, False):
                raise InputError(f"{name} must be true or false, not {value!r:.40}")
        return self._replace(**{name: np.bool_(value) for name, value in changes.items()})


PRESETS = {
    "report": Switches(np.False_, np.True_, np.True_, np.False_),
    "platform": Switches(np.False_, np.False_, np.False_, np.False_),
}


def parse_switches(words: Iterable[str]) -> Switches:
    """`platform`, changed by each word in turn: a preset, a switch, or `no-` and a switch."""
    switches = PRESETS["platform"]
    for word in filter(None, map(str.strip, words)):
        name, off = word.replace("-", "_"), word.startswith(("no-", "no_"))
        name = name[3:] if off else name
        if word not in PRESETS and name not in Switches._fields:
            known = ", ".join([*PRESETS, *Switches._fields]).replace("_", "-")
            raise InputError(f"{word!r:.40} is not a rule or a preset; there are {known}")
        switches = PRESETS.get(word) or switches.changed({name: not off})
    return switches
