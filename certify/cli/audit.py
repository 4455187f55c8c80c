"""The commands of the auditor."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from certify.cli import flags
from certify.cli.terminal import progress_bar, say, show, warn
from certify.formats.tolerances import given_tolerance
from certify.models.options import RunOptions

if TYPE_CHECKING:
    from certify.formats.audit import Audit

app = Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Find errors with little of a person's time."
)

Out = Annotated[Path, Option(metavar="DIR", help="A new folder for the audit.")]
Trained = Annotated[
    Path | None, Option("--auditor", metavar="AUDITOR", help="The file from certify audit train.")
]
Folder = Annotated[Path, Argument(metavar="DIR", help="The audit's folder.")]
Budget = Annotated[int, Option(metavar="K", help="How many rows to pick.")]
Reward = Annotated[
    str | None,
    Option(
        metavar="errors|faults",
        help="What the agent looks for: many errors (the default), or many distinct faults.",
    ),
]
Planned = Annotated[
    int | None,
    Option(
        metavar="N",
        help="The judgements that you plan in all rounds together. More allow more checks.",
    ),
]


@app.command()
@flags.run_options("seed", *flags.LOADING, "allow_host")
def train(
    target: flags.Target,
    out: Annotated[Path, Option(metavar="AUDITOR", help="A new file for the auditor.")],
    strategy: Annotated[
        str, Option(metavar="agent|network|ranker", help="What to train.")
    ] = "agent",
    judgements: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="An audit of the same table to learn from. May be repeated."),
    ] = None,
    tolerance: Annotated[
        str | None,
        Option(metavar="AMOUNT", help="For regression: how far off is wrong, like 500 or 10%."),
    ] = None,
    budget: Annotated[int, Option(metavar="K", help="The picks to train for.")] = 50,
    preset: Annotated[
        str, Option(metavar="default|paper", help="The agent's settings.")
    ] = "default",
    state_design: Annotated[
        str | None, Option(metavar="confidence|confusion|static", help="The agent's state design.")
    ] = None,
    explanations: Annotated[bool, Option(help="Whether it may look at explanations.")] = True,
    *,
    options: RunOptions,
) -> None:
    """Learn from judged rows where the model errs."""
    from certify.auditor.printouts import auditor_printout
    from certify.auditor.train import choose_settings, train_auditor

    with progress_bar("Training"):
        auditor = train_auditor(
            target,
            out,
            strategy=strategy,
            settings=choose_settings(preset, state_design, budget, explanations),
            tolerance=given_tolerance(tolerance),
            audits=judgements or (),
            options=options,
        )
    show(auditor_printout(auditor))
    say(f"Auditor: {out}")


def _show_picks(audit: "Audit", out: Path) -> None:
    from certify.auditor.printouts import picked_lines

    for text in audit.warnings:
        warn(text)
    show(picked_lines(audit))
    _show_next_steps(audit, out)


def _show_next_steps(audit: "Audit", out: Path) -> None:
    from certify.auditor.printouts import how_to_judge
    from certify.formats.audit import SHEET
    from certify.formats.runs import DOSSIER

    show(how_to_judge(audit, str(out / SHEET), "Then run:"))
    say(f"  certify audit judge {out} {out / SHEET} --reviewer NAME")
    say("Or judge them on a screen:")
    say(f"  certify review {out}")
    say(f"Dossier: {out / DOSSIER}")


@app.command()
@flags.run_options("seed", *flags.LOADING, "allow_host")
def run(
    target: flags.Target,
    budget: Budget,
    out: Out,
    auditor: Trained = None,
    strategy: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Without an auditor: agent (the default), least-confidence, gradient-length or "
            "random.",
        ),
    ] = None,
    reward: Reward = None,
    planned: Planned = None,
    policy: Annotated[
        str | None,
        Option(metavar="learned|bonus|greedy", help="How the agent decides when to explore."),
    ] = None,
    tolerance: Annotated[
        str | None,
        Option(
            metavar="AMOUNT",
            help="For regression: how far off is wrong, like 500 or 10%. The auditor's if left "
            "out.",
        ),
    ] = None,
    show_values: flags.ShowValues = False,
    *,
    options: RunOptions,
) -> None:
    """Pick the rows that are likeliest to be errors. No label is read."""
    from certify.auditor.run import run_audit

    with progress_bar("Looking at rows") as progress:
        audit = run_audit(
            target,
            out,
            budget=budget,
            auditor=auditor,
            strategy=strategy,
            show_values=show_values,
            options=replace(options, progress=progress),
            tolerance=given_tolerance(tolerance),
            reward=reward,
            planned=planned,
            policy=policy,
        )
    _show_picks(audit, out)


@app.command("next")
@flags.run_options(*flags.LOADING, "allow_host")
def next_round(
    folder: Folder,
    budget: Budget,
    reward: Reward = None,
    planned: Planned = None,
    target: flags.MovedTarget = None,
    seed: flags.UnusedSeed = None,
    *,
    options: RunOptions,
) -> None:
    """Add picks to an audit, knowing its judgements so far."""
    from certify.auditor.printouts import round_lines
    from certify.auditor.rounds import add_round

    if seed is not None:
        warn("--seed has no effect. A round always uses its audit's own seed.")
    with progress_bar("Picking"):
        added = add_round(folder, budget, options, reward=reward, planned=planned, target=target)
    for text in added.warnings:
        warn(text)
    show(round_lines(added))
    if added.earlier_sheet:
        say(f"The last sheet is kept as {added.earlier_sheet}.")
    _show_next_steps(added.judged.audit, folder)


@app.command()
@flags.run_options("seed", *flags.LOADING, "allow_host")
def draw(
    target: flags.Target,
    scheme: flags.Scheme,
    out: Out,
    requirement: Annotated[
        str | None,
        Option(
            metavar="ID",
            help="One limit on errors, or on a language model's replies. Without it, the draw is "
            "for true outcomes, which serve every requirement that needs labels.",
        ),
    ] = None,
    auditor: Trained = None,
    design: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="fixed, with a verdict at a few planned looks, or sequential, with one after any "
            "row. The default is whichever needs fewer judgements, and sequential with --rate.",
        ),
    ] = None,
    rate: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="About what share of the rows goes to a person at most.",
        ),
    ] = None,
    budget: Annotated[
        int, Option(metavar="K", help="About how many rows the sheet holds at most.")
    ] = 5000,
    show_values: flags.ShowValues = False,
    *,
    options: RunOptions,
) -> None:
    """Draw rows with known probabilities, to certify a model without labels."""
    from certify.auditor.drawing import start_draw
    from certify.auditor.report import obstacles

    with progress_bar("Drawing"):
        audit, progress = start_draw(
            target,
            out,
            scheme=scheme,
            requirement=requirement,
            auditor=auditor,
            design=design,
            rate=rate,
            budget=budget,
            show_values=show_values,
            options=options,
        )
    _show_picks(audit, out)
    for reason in obstacles(progress):
        warn(reason)


@app.command()
@flags.run_options(*flags.LOADING)
def judge(
    folder: Folder,
    sheet: Annotated[
        Path | None, Argument(metavar="SHEET", help="The sheet, filled in wholly or partly.")
    ] = None,
    reviewer: Annotated[str | None, Option(metavar="NAME", help="Who filled it in.")] = None,
    labels: Annotated[
        Path | None,
        Option(metavar="TARGET", help="In place of a sheet, take this target's labels."),
    ] = None,
    *,
    options: RunOptions,
) -> None:
    """Store judgements, and bring the audit's dossier up to date."""
    from certify.auditor.judge import judge
    from certify.auditor.printouts import judged_lines, stored_line
    from certify.formats.runs import DOSSIER

    new, judged, progress, warnings, faults = judge(folder, sheet, reviewer, labels, options)
    for warning in warnings:
        warn(warning)
    show([stored_line(new), *judged_lines(judged, progress, faults)])
    if not progress and len(judged.judged) < judged.audit.data.rows:
        say("For more picks, which learn from these judgements:")
        say(f"  certify audit next {folder} --budget {judged.audit.first_picks}")
    say(f"Dossier: {folder / DOSSIER}")
    raise Exit(flags.EXIT_CODES[progress.finding.verdict] if progress else 0)
