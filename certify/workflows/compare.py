"""Choose among models on one requirement, scoring no more rows than that takes."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from certify.dossier import comparison_sentences
from certify.dossier.assumed import assumed
from certify.dossier.comparison import render_comparison
from certify.dossier.pages import framed
from certify.errors import InputError
from certify.evidence.engine import Progress
from certify.evidence.statistics import find_statistic
from certify.files import StrPath, new_folder, write_file
from certify.formats.catalog import SchemeSource, load_scheme
from certify.formats.comparison import COMPARISON, Comparison
from certify.formats.runs import DOSSIER
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.inputs.hosting import TIMEOUT, Terms
from certify.text import listed, quoted, suggestion
from certify.workflows import holdout, racing
from certify.workflows.field import Field
from certify.workflows.locating import TargetSource, with_model
from certify.workflows.measuring import Options
from certify.workflows.messages import require_text, unrepeated_warnings

MOST_MODELS = 50


def compare(
    target: TargetSource = None,
    scheme: SchemeSource = "general",
    *,
    requirement: str,
    models: Sequence[StrPath] | Mapping[str, Any],
    out: StrPath | None = None,
    method: str = "elimination",
    set_aside: float = 0.3,
    epsilon: float | None = None,
    confidence: float | None = None,
    burn_in: int | None = None,
    monte_carlo_draws: int | None = None,
    value_remaining: float | None = None,
    percentile: float | None = None,
    prior_successes: float | None = None,
    prior_failures: float | None = None,
    simulations: int = 500,
    show_values: bool = False,
    seed: int = 0,
    device: str = "auto",
    trust_model_code: bool = False,
    model_memory: float | None = None,
    model_timeout: float = TIMEOUT,
    allow_host: str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Comparison:
    """Find the model that does best on one of the scheme's requirements.

    `models` lists files, or maps names to files or fitted estimators. The target and the scheme are
    given as for `assess`. Read the result's `cautions` before you rely on its `winner`.
    """
    terms = Terms(model_memory, model_timeout, allow_host)
    options = Options(seed, device, trust_model_code, progress=progress, terms=terms)
    resolved = load_scheme(scheme)
    chosen = _comparable(resolved, requirement)
    given = {
        "epsilon": epsilon,
        "confidence": confidence,
        "burn_in": burn_in,
        "monte_carlo_draws": monte_carlo_draws,
        "value_remaining": value_remaining,
        "percentile": percentile,
        "prior_successes": prior_successes,
        "prior_failures": prior_failures,
    }
    rule = racing.choose_rule(method, resolved.confidence, given)
    if not 0 <= simulations <= 100_000:
        raise InputError(f"--simulations is {simulations}, but must be from 0 to 100,000.")
    named = _named(models)
    require_text([*named, out, scheme])
    located = {name: with_model(target, model, settings) for name, model in named.items()}
    with new_folder(Path(out)) if out else nullcontext() as folder, unrepeated_warnings():
        with next(iter(located.values())).document.locating(), options.hosting():
            field = Field(located, resolved, chosen, set_aside, options)
            comparison = field.compare(rule, simulations, show_values)
        kept, reading = holdout.store_holdout(field.first, field.aside, folder)
        winner, command = comparison.winning_arm, None
        if out and folder and kept.file and winner and winner.sha256:
            command = holdout.write_winner(
                located[winner.model],
                kept.file,
                reading,
                scheme,
                folder,
                Path(out),
                trust_model_code,
            )
        comparison = comparison.model_copy(update={"holdout": kept, "command": command})
        if folder:
            write_file(folder / COMPARISON, comparison.to_json())
            write_file(folder / DOSSIER, render_comparison(comparison))
    return ShownComparison(**dict(comparison))


def _named(models: Sequence[StrPath] | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(models, Mapping):
        named = {str(name): model for name, model in models.items()}
    elif isinstance(models, str | os.PathLike):
        named = {}
    elif all(isinstance(model, str | os.PathLike) for model in models):
        named = {os.fspath(model): model for model in models}
        if len(named) < len(models):
            raise InputError("A model is given twice. Name each candidate once.")
    else:
        raise InputError('Estimators need names. Give models={"name": estimator, ...}.')
    if not 2 <= len(named) <= MOST_MODELS:
        raise InputError(
            f"A comparison takes from 2 to {MOST_MODELS} models. Give --model for each."
        )
    return named


def _comparable(scheme: ResolvedScheme, wanted: str) -> Requirement:
    by_id = {item.id: item for item in scheme.requirements}
    fit = [
        name
        for name, item in by_id.items()
        if find_statistic(scheme.specs[item.spec].statistic).row_by_row == "share"
    ]
    if wanted not in by_id:
        hint = suggestion(wanted, by_id) or f" It has {listed(by_id, 30)}."
        raise InputError(f"The scheme has no requirement {quoted(wanted)}.{hint}")
    if wanted not in fit:
        spec = scheme.specs[by_id[wanted].spec]
        choice = (
            listed(fit, word="or")
            if fit
            else "a share of rows, such as fairness/protected-variance"
        )
        raise InputError(
            f"Models cannot be compared on {quoted(wanted)}: its statistic, {spec.statistic}, "
            "describes groups of rows or the model as a whole, so no single row is a success or a "
            "failure. "
            f"Compare on {choice}. The result shows how each model stands on {quoted(wanted)} too."
        )
    return by_id[wanted]


class ShownComparison(Comparison):
    def __repr__(self) -> str:
        return "\n".join([*comparison_sentences.summary(self), *assumed(self.assumptions)])

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return framed(render_comparison(self))
