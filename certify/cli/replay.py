"""The command that computes a stored run again."""

from dataclasses import replace
from typing import Annotated

from typer import Exit, Option

from certify.cli import flags
from certify.cli.loading import importing
from certify.cli.terminal import progress_bar, say
from certify.models.options import RunOptions
from certify.text import plural


@flags.run_options(*flags.LOADING, "allow_host", "batch_size", "scheduler")
def replay(
    run: flags.Run,
    model: flags.MovedModel = None,
    data: flags.MovedData = None,
    train_data: flags.MovedTrainData = None,
    sample: flags.Sample = None,
    seed: flags.OwnSeed = None,
    ask_again: Annotated[
        bool,
        Option("--ask-again", help="Ask a language model again. The verdicts must hold."),
    ] = False,
    *,
    options: RunOptions,
) -> None:
    """Compute a run again from model and data, and compare row by row."""
    with importing():
        from certify.certifier import basis
        from certify.formats.runs import read_report
        from certify.runs.replay import ReplayRequest, replay_folder
        from certify.runs.stored import ASSESS_AGAIN

    request = ReplayRequest(
        model=model, data=data, train_data=train_data, sample=sample, seed=seed, ask_again=ask_again
    )
    with progress_bar("Replaying rows") as progress:
        result = replay_folder(run, request, replace(options, progress=progress))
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
        say(basis.sample_words(result.sample))
    else:
        say(
            f"Reproduced. The evidence for {plural(result.compared, 'row')} is the same, and the "
            "report follows from it."
        )
    say(f"Its verdict is {read_report(run).verdict}.")
    if result.replies == "recorded":
        say(
            "The recorded replies were scored again. The model was not asked, so this does not "
            "show that it gave them." + ("" if ask_again else " To ask it, add --ask-again.")
        )
    elif result.replies:
        say("The model was asked again, and the verdicts hold on its fresh replies.")
    if result.tolerance:
        say(basis.tolerance_words(result.tolerance))
    if result.on_threshold:
        say(basis.threshold_words(result.on_threshold))
    for line in basis.skipped_words(result.skipped):
        say(line)
