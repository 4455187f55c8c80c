"""The commands that assess a model: the user's, or the demo's."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from certify.cli import options
from certify.cli.terminal import progress_bar, say
from certify.models.limits import TIMEOUT, ModelLimits


def demo(
    out: Annotated[Path | None, Option(metavar="DIR", help="A new folder for its files.")] = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    trust_model_code: options.TrustModelCode = False,
    model_memory: options.ModelMemory = None,
    model_timeout: options.ModelTimeout = TIMEOUT,
) -> None:
    """Compare, audit, assess, sign and verify two models on synthetic data."""
    from certify.authoring.demo import demo
    from certify.cli import audit, compare, views
    from certify.engine.measuring import Options
    from certify.formats.audit import Auditor
    from certify.formats.comparison import Comparison
    from certify.formats.report import Report

    for step in demo(
        out, Options(seed, device, trust_model_code, terms=ModelLimits(model_memory, model_timeout))
    ):
        if isinstance(step, str):
            say(step)
        elif isinstance(step, Report):
            views.show_report(step)
        elif isinstance(step, Comparison):
            compare.show_comparison(step)
        elif isinstance(step, Auditor):
            audit.show_auditor(step)
        else:
            views.show_verification(step)
        say()


def assess(
    target: options.Target,
    scheme: options.Scheme,
    out: Annotated[Path, Option(metavar="RUN", help="A new folder for the run.")],
    attach: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="Bind a comparison or an audit of this model. May be repeated."),
    ] = None,
    export: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Also write NAME.pdf, .xml (JUnit) or .md. May be repeated."),
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace an earlier run there, and earlier exports.")
    ] = False,
    show_values: options.ShowValues = False,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    trust_model_code: options.TrustModelCode = False,
    model_memory: options.ModelMemory = None,
    model_timeout: options.ModelTimeout = TIMEOUT,
    allow_host: options.AllowHost = None,
    batch_size: options.BatchSize = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Measure a model, judge it by a scheme, and write the dossier."""
    from certify.cli import views
    from certify.formats.runs import DOSSIER, SUMMARY
    from certify.runs.assess import assess

    with progress_bar("Scoring rows") as progress:
        report = assess(
            target,
            scheme,
            out=out,
            attach=attach or (),
            export=export or (),
            overwrite=overwrite,
            show_values=show_values,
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
    views.show_report(report)
    say(f"Dossier: {out / DOSSIER}")
    if report.setup.scheme.summary:
        say(f"Summary for publishing: {out / SUMMARY}")
    for path in export or ():
        say(f"Exported: {path}")
    raise Exit(options.EXIT_CODES[report.verdict])
