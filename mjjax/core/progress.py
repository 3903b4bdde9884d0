"""How long work tells of its progress."""

from collections.abc import Callable

Progress = Callable[[int, int | None], None]  # how much is done, and of how much if that is known


def unwatched(done: int, total: int | None) -> None:
    """The progress that nobody watches."""


def counting(progress: Progress, done: int, total: int | None) -> Callable[[int], None]:
    """A function that is told how much more is done."""

    def add(more: int) -> None:
        nonlocal done
        progress(done := done + more, total)

    return add
