"""The commands that check a stored run, and compare two."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from certify.cli import options
from certify.cli.terminal import progress_bar, say, table
from certify.errors import InputError
from certify.models.limits import TIMEOUT
from certify.text import plural, visible


def replay(
    run: options.Run,
    model: options.MovedModel = None,
    data: options.MovedData = None,
    train_data: options.MovedTrainData = None,
    sample: options.Sample = None,
    seed: options.OwnSeed = None,
    device: options.Device = "auto",
    trust_model_code: options.TrustModelCode = False,
    model_memory: options.ModelMemory = None,
    model_timeout: options.ModelTimeout = TIMEOUT,
    allow_host: options.AllowHost = None,
    batch_size: options.BatchSize = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Compute a run again from model and data, and compare row by row."""
    from certify.certifier import wording
    from certify.formats.runs import read_report
    from certify.runs.replay import replay
    from certify.runs.stored import ASSESS_AGAIN

    with progress_bar("Replaying rows") as progress:
        result = replay(
            run,
            model=model,
            data=data,
            train_data=train_data,
            sample=sample,
            seed=seed,
            device=device,
            trust_model_code=trust_model_code,
            model_memory=model_memory,
            model_timeout=model_timeout,
            allow_host=allow_host,
            batch_size=batch_size,
            scheduler=scheduler,
            progress=progress,
        )
    if not result:
        if result.is_only_outdated:
            say("The run is from an earlier release, and is outdated. All else is reproduced.")
        else:
            say("The replay differs from the run.")
        for difference in result.differences:
            say(f"- {difference}", "  ")
        if result.outdated:
            say(ASSESS_AGAIN)
        raise Exit(1)
    if result.sample:
        say("Reproduced on a sample only. The report follows from the run's evidence.")
        say(wording.sample_words(result.sample))
    else:
        say(
            f"Reproduced. The evidence for {plural(result.compared, 'row')} is the same, and the "
            "report follows from it."
        )
    say(f"Its verdict is {read_report(run).verdict}.")
    if result.tolerance:
        say(wording.tolerance_words(result.tolerance))
    if result.on_threshold:
        say(wording.threshold_words(result.on_threshold))
    for line in wording.skipped_words(result.skipped):
        say(line)


def diff(
    earlier: Annotated[Path, Argument(metavar="EARLIER", help="The earlier run's folder.")],
    later: Annotated[Path, Argument(metavar="LATER", help="The later run's folder.")],
    markdown: Annotated[
        bool, Option("--markdown", help="Print Markdown, for a pull request.")
    ] = False,
    as_json: options.Json = False,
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
