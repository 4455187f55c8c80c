"""The command line: parse, call, print. A command imports its feature only when it runs."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from certify.cli.terminal import WarningHandler, complain, say
from certify.errors import CertifyError, Refused
from certify.models.limits import ModelLimits, model_scope
from certify.version import VERSION

DEFECT = 70

_COMMANDS = (
    "demo", "init", "check", "plan", "checklist", "assess", "diagnose", "replay", "diff", "compare",
    "monitor", "review", "pack", "unpack", "keygen", "issue", "verify", "export", "audit",
    "registry", "list", "schema",
)  # fmt: skip
"""Each is a function in the module of the same name, or that module's `app` of subcommands."""


def application(only: str | None = None) -> typer.Typer:
    """Return the command line. If `only` names a command, the others are not loaded."""
    app = typer.Typer(
        callback=_certify,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name in [name for name in _COMMANDS if name == only] or _COMMANDS:
        home = "list_shipped" if name == "list" else name
        module = import_module(f"certify.cli.{home}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(getattr(module, home))
    return app


def _show_version(asked: bool) -> None:
    if asked:
        say(f"certify {VERSION}")
        raise typer.Exit


def _certify(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Assess a machine-learning model, sign the result, and verify or replay it.

    Exit codes: 0 pass, 1 fail, invalid or alarm, 2 bad input, 3 inconclusive, 70 our defect.
    """


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit code."""
    log, handler = logging.getLogger("certify"), WarningHandler()
    log.addHandler(handler)
    try:
        app = application(next(iter(arguments), None))
        with model_scope(ModelLimits()):  # For a command that sets no limits, such as check.
            app(list(arguments), prog_name="certify")
    except SystemExit as done:
        return done.code if isinstance(done.code, int) else DEFECT
    except CertifyError as error:
        complain(f"{'Refused to sign' if isinstance(error, Refused) else 'Error'}: {error}")
        return error.exit_code
    except OSError as error:
        complain(f"Error: {error}")
        return 2
    except Exception as error:
        if isinstance(error, RuntimeError) and str(error).startswith("Symlink loop"):
            complain(f"Error: {error}. Name another path.")  # As pathlib reports one before 3.13.
            return 2
        complain(f"{traceback.format_exc()}This is a defect in certify. Please report it.")
        return DEFECT
    finally:
        log.removeHandler(handler)
    return 0


def main() -> NoReturn:
    """Set up the process, run the command in `sys.argv`, and exit with its code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = "utf-8" if stream.encoding.lower() in ("ascii", "ansi_x3.4-1968") else None
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    # Being told to stop unwinds like Ctrl-C, so that nothing half-written is left.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Threads that spin while they wait make torch many times slower on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # certify has no use for pydantic's plug-ins, and the search reads every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Imports leave no garbage, but at the usual threshold the collector would keep looking.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    sys.exit(run(sys.argv[1:]))
