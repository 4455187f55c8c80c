"""The commands that check a stored run, and compare two."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from certify.cli import options
from certify.cli.terminal import progress_bar, say
from certify.inputs.hosting import TIMEOUT
from certify.text import joined, plural


def replay(
    run: Annotated[Path, Argument(help="The run's folder.")],
    model: options.MovedModel = None,
    data: options.MovedData = None,
    train_data: options.MovedTrainData = None,
    seed: options.OwnSeed = None,
    device: options.Device = "auto",
    trust_model_code: options.TrustModelCode = False,
    model_memory: options.ModelMemory = None,
    model_timeout: options.ModelTimeout = TIMEOUT,
    allow_host: options.AllowHost = None,
    batch_size: options.BatchSize = None,
) -> None:
    """Compute a run again from model and data, and compare row by row."""
    from certify.workflows.replay import replay

    with progress_bar("Replaying rows") as progress:
        result = replay(
            run,
            model=model,
            data=data,
            train_data=train_data,
            seed=seed,
            device=device,
            trust_model_code=trust_model_code,
            model_memory=model_memory,
            model_timeout=model_timeout,
            allow_host=allow_host,
            batch_size=batch_size,
            progress=progress,
        )
    if not result:
        say("The replay differs from the run.")
        for difference in result.differences:
            say(f"- {difference}", "  ")
        raise Exit(1)
    say(
        f"Reproduced. The evidence for {plural(result.compared, 'row')} is the same, and the "
        "report follows from it."
    )
    if result.skipped:
        say(f"Not compared, since it depends on the machine: {joined(result.skipped, 200)}.")
