"""The command that shows what changed between two runs."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from certify.cli import flags
from certify.cli.terminal import say, table
from certify.errors import InputError
from certify.text import visible


def diff(
    earlier: Annotated[Path, Argument(metavar="EARLIER", help="The earlier run's folder.")],
    later: Annotated[Path, Argument(metavar="LATER", help="The later run's folder.")],
    markdown: Annotated[
        bool, Option("--markdown", help="Print Markdown, for a pull request.")
    ] = False,
    as_json: flags.Json = False,
) -> None:
    """Show what changed between two runs: in model, data, scheme and findings."""
    from certify.runs.diff import (
        HEADINGS,
        LEGEND,
        diff,
        headline,
        render_markdown,
        sections,
        table_rows,
    )

    if markdown and as_json:
        raise InputError("Give --markdown or --json, not both.")
    found = diff(earlier, later)
    if as_json:
        print(json.dumps(found.changes.model_dump(mode="json"), indent=2))
        return
    if markdown:
        print(render_markdown(found.changes, found.before, found.after), end="")
        return
    for heading, lines in sections(found.changes):
        say(f"{heading}:{'' if lines else ' no change.'}")
        for line in lines:
            say(f"- {visible(line)}", "  ")
    say()
    table(HEADINGS, table_rows(found.changes, found.before, found.after))
    say(f"\n{LEGEND}")
    for text in found.changes.cautions:
        say(f"Caution: {visible(text)}", "  ")
    say(headline(found.changes))
