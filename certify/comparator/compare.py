"""Compares models on one requirement, and stores the result."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from certify.bounds.paired import draws_needed
from certify.comparator import holdout, selection
from certify.comparator.candidates import cautions
from certify.comparator.groups import MAX_ROWS, GroupComparison
from certify.comparator.page import render_comparison
from certify.comparator.pool import Pool
from certify.comparator.sentences import summary
from certify.comparator.shares import ShareComparison
from certify.dataset.candidates import is_judged, with_model, without_judges
from certify.dataset.joining import joined_facts
from certify.dataset.targets import TargetSource
from certify.dossier.assessment import assumed
from certify.dossier.html import framed
from certify.engine.calls import announce_total
from certify.engine.messages import require_text, unrepeated_warnings
from certify.engine.scoring import Progress
from certify.engine.verdicts import with_ways_out
from certify.errors import InputError
from certify.files import StrPath, new_folder, write_file
from certify.formats.base import now
from certify.formats.catalog import SchemeSource, load_scheme
from certify.formats.comparison import (
    COMPARISON,
    Comparison,
    Holdout,
    Method,
    PairedBounds,
    Thompson,
)
from certify.formats.runs import DOSSIER
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.formats.target import Target
from certify.models.language.keeping import Replies, keeping_replies
from certify.models.limits import TIMEOUT, model_scope
from certify.models.options import RunOptions
from certify.notices import Notice
from certify.statistics import find_statistic
from certify.statistics.groups import GroupContrast
from certify.text import joined, listed, quoted, suggestion

MAX_MODELS = 50
MAX_MODELS_ON_GROUPS = 20
_MAX_DRAWS = 200_000


@dataclass(frozen=True, kw_only=True)
class ComparisonRequest:
    """Which models to compare, on what, and by which method."""

    requirement: str
    models: Sequence[StrPath] | Mapping[str, Any]
    method: str = "elimination"
    method_settings: Mapping[str, float | None] = field(default_factory=dict)
    """By the names of `compare`'s parameters. None stands for the method's default."""
    set_aside: float = 0.3
    simulations: int = 500
    show_values: bool = False


def _compare(pool: Pool, rule: Method, request: ComparisonRequest) -> Comparison:
    started, statistic = now(), find_statistic(pool.spec.statistic)
    if isinstance(rule, PairedBounds):
        assert isinstance(statistic, GroupContrast)
        choice = GroupComparison(pool, statistic, rule).choose()
    else:
        choice = ShareComparison(pool, pool.options.progress).choose(rule, request.simulations)
    examples = choice.examples
    if request.show_values:
        examples = list(map(pool.with_values, examples))
    if pool.is_language:  # A reply or a reference is the data's own text.
        examples = [item.model_copy(update={"answers": [], "label": None}) for item in examples]
    pool.dataset.modality.require_unchanged()
    winner = None if choice.winner is None else choice.arms[choice.winner]
    own = cautions(winner, choice.arms, pool.scheme, request.requirement) if winner else []
    is_split = pool.is_series and bool(pool.aside.any()) and not pool.dataset.target.time
    own += [str(Notice("compared-within-series"))] if winner and is_split else []
    return Comparison(
        winner=winner.model if winner else None,
        cautions=own,
        reasons=list(map(str, with_ways_out(choice.reasons, pool.assumed))),
        assumptions=pool.assumed.listed(choice.notices),
        arms=choice.arms,
        requirement=request.requirement,
        rule=rule,
        name=pool.dataset.target.name,
        compared_at=started,
        seed=pool.options.seed,
        software=pool.software(),
        scheme=pool.scheme,
        data=pool.first.data_facts,
        joined=joined_facts(pool.table),
        pool=len(pool.order),
        sampled=pool.sampled(),
        standing_rows=len(pool.assessed) if pool.rest.requirements else 0,
        holdout=Holdout(rows=int(pool.aside.sum()), file=None, sha256=None, from_series=is_split),
        compared_rows=holdout.hash_rows(list(pool.opened.values()), choice.used),
        reliability=choice.reliability,
        history=choice.history,
        examples=examples,
    )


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
    options = RunOptions(
        seed=seed,
        device=device,
        trust_model_code=trust_model_code,
        model_memory=model_memory,
        model_timeout=model_timeout,
        allow_host=allow_host,
        progress=progress,
    )
    request = ComparisonRequest(
        requirement=requirement,
        models=models,
        method=method,
        method_settings={
            "epsilon": epsilon,
            "confidence": confidence,
            "burn_in": burn_in,
            "monte_carlo_draws": monte_carlo_draws,
            "value_remaining": value_remaining,
            "percentile": percentile,
            "prior_successes": prior_successes,
            "prior_failures": prior_failures,
        },
        set_aside=set_aside,
        simulations=simulations,
        show_values=show_values,
    )
    return run_comparison(target, scheme, request, options, out=out, settings=settings)


def run_comparison(
    target: TargetSource,
    scheme: SchemeSource,
    request: ComparisonRequest,
    options: RunOptions,
    *,
    out: StrPath | None,
    settings: Mapping[str, Any] | None = None,
) -> Comparison:
    """Compare the models, and store the result in `out` if that is given."""
    resolved = load_scheme(scheme)
    chosen = _comparable(resolved, request.requirement)
    statistic = find_statistic(resolved.specs[chosen.spec].statistic)
    contrast = statistic.contrast if isinstance(statistic, GroupContrast) else None
    rule = selection.choose_rule(
        request.method, resolved.confidence, request.method_settings, contrast
    )
    if not 0 <= request.simulations <= 100_000:
        raise InputError(f"--simulations is {request.simulations}, but must be from 0 to 100,000.")
    named = _named(request.models)
    require_text([*named, out, scheme])
    located = {name: with_model(target, model, settings) for name, model in named.items()}
    _require_fit(rule, next(iter(located.values())).target, len(located))
    with (
        keeping_replies("compare", Path(out or "")) as replies,
        new_folder(Path(out)) if out else nullcontext() as folder,
        unrepeated_warnings(),
    ):
        with next(iter(located.values())).document.locating(), model_scope(options.limits):
            unjudged = {name: without_judges(item) for name, item in located.items()}
            pool = Pool(unjudged, resolved, chosen, request.set_aside, options)
            if pool.is_language:
                _announce_calls(replies, pool, rule)
            comparison = _compare(pool, rule, request)
        kept, reading = holdout.store_holdout(comparison.holdout, pool.first, pool.aside, folder)
        winner, command = comparison.winning_arm, None
        if out and folder and kept.file and winner and pool.can_be_named(winner):
            command = holdout.write_winner(
                located[winner.model],
                pool.table,
                kept.file,
                reading,
                scheme,
                folder,
                Path(out),
                options,
            )
        command = None if kept.from_series else command
        comparison = comparison.model_copy(update={"holdout": kept, "command": command})
        if folder:
            write_file(folder / COMPARISON, comparison.to_json())
            write_file(folder / DOSSIER, render_comparison(comparison))
    return ShownComparison(**dict(comparison))


def _require_fit(rule: Method, target: Target, models: int) -> None:
    if isinstance(rule, PairedBounds):
        if target.time:
            raise InputError(
                "Models cannot be compared on a ratio or a gap between groups if the target has a "
                "time. Assess each model, and set the runs side by side with certify diff."
            )
        if models > MAX_MODELS_ON_GROUPS:
            raise InputError(
                f"A comparison on groups takes at most {MAX_MODELS_ON_GROUPS} models. Give fewer."
            )
        if draws_needed(models, 1 - rule.confidence) > _MAX_DRAWS:
            raise InputError(
                f"A confidence of {rule.confidence:g} is too high to compare {models} models on "
                "groups. Give fewer models, or a lower --confidence."
            )
    if target.time and target.unit:
        raise InputError(
            "With both time and unit, rows depend on each other in two ways, and no sequential "
            "test allows for that. Assess each model, and set the runs side by side with certify "
            "diff."
        )
    if isinstance(rule, Thompson) and (target.weight or target.time):
        raise InputError(
            "Thompson sampling counts every draw as one success or one failure, so it cannot honor "
            f"the target's {'weight' if target.weight else 'time'}. Use --method elimination."
        )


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
    if not 2 <= len(named) <= MAX_MODELS:
        raise InputError(
            f"A comparison takes from 2 to {MAX_MODELS} models. Give --model for each."
        )
    return named


def _comparable(scheme: ResolvedScheme, wanted: str) -> Requirement:
    by_id = {item.id: item for item in scheme.requirements}
    statistics = {name: find_statistic(scheme.specs[by_id[name].spec].statistic) for name in by_id}
    comparable = [
        name
        for name, own in statistics.items()
        if (own.is_per_row or isinstance(own, GroupContrast))
        and not by_id[name].within
        and not is_judged(scheme.specs[by_id[name].spec])
    ]
    if wanted not in by_id:
        hint = suggestion(wanted, by_id) or f" It has {listed(by_id, 30)}."
        raise InputError(f"The scheme has no requirement {quoted(wanted)}.{hint}")
    if is_judged(scheme.specs[by_id[wanted].spec]):
        others = f" Or compare on {listed(comparable, word='or')}." if comparable else ""
        raise InputError(
            f"Models cannot be compared on {quoted(wanted)}: only people can settle it, and a "
            "judge may err more on one model than on another. Have people judge each model's "
            f"replies with certify audit draw.{others}"
        )
    if within := by_id[wanted].within:
        raise InputError(
            f"Models cannot be compared on {quoted(wanted)}: it must hold within each "
            f"{joined(map(str, within))}, so its figure is the worst segment's. "
            "Compare on a requirement without within. The result shows how each model "
            f"stands on {quoted(wanted)} too."
        )
    if wanted not in comparable:
        spec = scheme.specs[by_id[wanted].spec]
        choice = (
            listed(comparable, word="or")
            if comparable
            else "a share of rows, such as fairness/protected-variance"
        )
        raise InputError(
            f"Models cannot be compared on {quoted(wanted)}: its statistic, {spec.statistic}, "
            "is neither a share of rows, nor a ratio or a gap between groups' shares. "
            f"Compare on {choice}. The result shows how each model stands on {quoted(wanted)} too."
        )
    return by_id[wanted]


class ShownComparison(Comparison):
    def __repr__(self) -> str:
        return "\n".join([*summary(self), *assumed(self.assumptions)])

    __str__ = __repr__

    def __bool__(self) -> bool:
        return self.winner is not None

    def _repr_html_(self) -> str:
        return framed(render_comparison(self))


def _announce_calls(replies: Replies, pool: Pool, rule: Method) -> None:
    """Count the calls for the case that no winner is clear before the rows run out."""
    replies.is_announced = True
    with replies.dry_run() as needed:
        pool.standings()
        if isinstance(rule, PairedBounds):
            list(pool.assess(pool.own, pool.units.first(MAX_ROWS)))
        else:
            ShareComparison(pool, progress=None).score_all()
    announce_total(needed.values(), is_exact=isinstance(rule, PairedBounds))
