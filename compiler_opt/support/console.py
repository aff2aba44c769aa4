"""Progress and notes, on standard error."""

import contextlib
import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import TypeVar

_Item = TypeVar("_Item")
_SECONDS_BETWEEN_PLAIN_LINES = 15.0


def note(message: str) -> None:
    """Tells the user something that is not the command's result."""
    print(message, file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress(total: float) -> Iterator[Callable[[float, str], None]]:
    """Yields `update(done, text)`: a bar on a terminal, and an occasional line in a log."""
    if not sys.stderr.isatty():
        last_line = time.monotonic()

        def log(done: float, text: str) -> None:
            nonlocal last_line
            if time.monotonic() - last_line >= _SECONDS_BETWEEN_PLAIN_LINES:
                last_line = time.monotonic()
                note(f"[{min(done / total, 1):4.0%}] {text}")

        yield log
        return

    import rich.console  # Slow to import, and `cc` never needs it.
    import rich.progress

    with rich.progress.Progress(
        rich.progress.BarColumn(bar_width=20),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
        console=rich.console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda done, text: bar.update(task, completed=done, description=text)


def track(items: Iterable[_Item], total: int, doing: str) -> Generator[_Item, None, None]:
    """Yields `items`, showing how many of `total` are done."""
    with progress(total) as update:
        update(0, doing)
        for done, item in enumerate(items, 1):
            update(done, f"{doing} {done}/{total}")
            yield item
