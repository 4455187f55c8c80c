"""Printing and prompting. Results go to standard output, the rest to standard error."""

import getpass
import logging
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from certify.errors import InputError
from certify.text import Printout, visible

_STYLES = {"Pass": "bold green", "Fail": "bold red", "Inconclusive": "bold yellow"}


def _write(stream: TextIO, message: str, indent: str = "") -> None:
    """Wrap lines for a person at a terminal, but never for a program that reads them."""
    for line in map(visible, message.split("\n")):
        if stream.isatty() and not line.startswith(("$", "  certify ")):
            width = min(shutil.get_terminal_size().columns, 100)
            line = textwrap.fill(
                line,
                width,
                subsequent_indent=indent,
                break_long_words=False,
                break_on_hyphens=False,
            )
        print(line, file=stream, flush=True)


def say(message: str = "", indent: str = "") -> None:
    """Print a result to standard output. `indent` starts each line that is wrapped."""
    _write(sys.stdout, message, indent)


def complain(message: str) -> None:
    """Print a message to standard error."""
    _write(sys.stderr, message)


def warn(message: str) -> None:
    _write(sys.stderr, f"Warning: {visible(message)}", "  ")


class WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        (complain if getattr(record, "is_plain", False) else warn)(record.getMessage())


def table(
    headings: Sequence[str], rows: Sequence[Sequence[str]], whole: Sequence[str] = ()
) -> None:
    """Print a table. The columns named in `whole` are never broken, so that they can be copied."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False)
    for heading in headings:
        grid.add_column(heading, overflow="fold", no_wrap=heading in whole)
    for row in rows:
        grid.add_row(*(Text(visible(cell), _STYLES.get(cell, "")) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 1000)
    with console.capture() as drawn:
        console.print(grid)
    print("\n".join(line.rstrip() for line in drawn.get().splitlines()), flush=True)


def show(parts: Printout) -> None:
    """Print lines and tables to standard output."""
    for part in parts:
        if isinstance(part, str):
            say(visible(part), "  " * part.startswith("- "))
        else:
            table(*part)


@contextmanager
def progress_bar(activity: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback for the rows done and their total. Only a terminal shows the bar."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True)
    task = bar.add_task("Reading", total=None)

    def advance(done: int, total: int) -> None:
        bar.update(task, description=activity, completed=done, total=total)

    with bar:
        yield advance


def ask(prompt: str = "Passphrase of the key, or PIN of its token: ") -> str:
    """Prompt for a secret, or return an empty one if there is no terminal."""
    try:
        if sys.stdin is not None and not sys.stdin.isatty():
            return ""
        return getpass.getpass(prompt)
    except EOFError:
        return ""


def ask_twice() -> str:
    """Prompt for a new passphrase, and have it confirmed."""
    passphrase = ask("Passphrase for the new key: ")
    if passphrase and passphrase != ask("The same again: "):
        raise InputError("The two passphrases differ. Try again.")
    return passphrase
