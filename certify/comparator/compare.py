"""Compares models on one requirement, and stores the result."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from certify.bounds.arrays import Ints, Mask
from certify.bounds.draws import uniform
from certify.bounds.serial import MIN_BLOCKS
from certify.comparator import holdout, report, selection
from certify.comparator.candidates import (
    CopySearches,
    MeasuredCandidate,
    SchemeAssessor,
    cautions,
    conditions_of,
    describe_arm,
    short_names,
    with_requirements,
)
from certify.comparator.holdout import hash_rows
from certify.comparator.report import render_comparison
from certify.comparator.scorer import Candidate, CandidateScorer
from certify.comparator.units import in_time_order, shuffle
from certify.dataset.joining import joined_facts
from certify.dataset.sampling import Sampling
from certify.dataset.targets import Located, Opened, TargetSource, open_target, with_model
from certify.dataset.weights import require_weights_stated, weightless_rows
from certify.dossier.assessment import assumed
from certify.dossier.html import framed
from certify.engine.exhibits import exhibits
from certify.engine.messages import naming, require_text, unrepeated_warnings
from certify.engine.plan import make_plan
from certify.engine.scoring import Progress
from certify.engine.software import software
from certify.engine.time_order import Orders
from certify.engine.verdicts import with_ways_out
from certify.errors import DoesNotFit, InputError
from certify.explain.tables import Background
from certify.files import StrPath, new_folder, write_file
from certify.formats.base import now
from certify.formats.catalog import SchemeSource, load_scheme
from certify.formats.comparison import (
    COMPARISON,
    Comparison,
    Elimination,
    Example,
    Sampled,
    Step,
    Thompson,
)
from certify.formats.runs import DOSSIER
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.formats.target import JOIN, Target
from certify.models.limits import TIMEOUT, model_scope
from certify.models.options import RunOptions
from certify.notices import Notice
from certify.statistics import find_statistic
from certify.statistics.assumptions import Assumed
from certify.statistics.records import PERIOD, UNIT
from certify.tables.readers import Extract
from certify.tables.times import read_periods
from certify.text import joined, listed, quoted, suggestion

MAX_MODELS = 50
ASSESSED_ROWS = 20_000
"""The candidates are assessed on the scheme's other requirements with at most so many rows."""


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


class Candidates:
    """The candidates, opened on one table, and the rows that they may be compared on."""

    def __init__(
        self,
        located: Mapping[str, Located],
        scheme: ResolvedScheme,
        chosen: Requirement,
        share: float,
        options: RunOptions,
    ) -> None:
        self._located, self._scheme, self._options = located, scheme, options
        self._own = with_requirements(scheme, [chosen])
        self._rest = with_requirements(
            scheme, [item for item in scheme.requirements if item is not chosen]
        )
        self.opened: dict[str, Opened] = {}
        for name, item in located.items():
            shared = {"data": next(iter(self.opened.values())).table} if self.opened else {}
            with naming(name):
                self.opened[name] = open_target(
                    replace(item, sources={**item.sources, **shared}), options, all_rows=False
                )
        first = next(iter(self.opened.values()))
        if len({item.dataset.outcomes.task for item in self.opened.values()}) > 1:
            raise InputError(
                "The models mix classifiers and regressors. Compare one kind at a time."
            )
        self.first, self.table, self._dataset = first, first.table, first.dataset
        for name, opened in self.opened.items():
            with naming(name):
                require_weights_stated(opened.dataset)
        self._sampling = Sampling.of(first.dataset, first.table)
        target = first.dataset.target
        if target.time:
            periods = read_periods(first.table, first.dataset.columns[target.time])
            self._units, self.aside = in_time_order(self._sampling, periods, share)
            rows = self._units.rows
            self._assessed = rows[
                np.argsort(uniform(options.seed, "compare", rows))[:ASSESSED_ROWS]
            ]
        else:
            self._units, self.aside = shuffle(
                self._sampling, target.max_weight, share, options.seed
            )
            self._assessed = self._units.first(ASSESSED_ROWS)
        self._order = self._units.rows

    @property
    def is_on_disk(self) -> bool:
        """Whether a target file could name the table that is joined, if there is one."""
        return all(not item.target.join or JOIN in item.paths for item in self._located.values())

    def _among(self, rows: Ints) -> Mask:
        return np.isin(np.arange(self._dataset.rows), rows)

    def _candidate(self, name: str) -> Candidate:
        opened, pool = self.opened[name], self._among(self._order)
        plan, scoring = make_plan(
            self._own, opened.subject, pool, self._options.seed, sampling=self._sampling
        )
        (result,) = scoring.values()
        if result.problem:
            raise DoesNotFit(f"{name} cannot be compared on this requirement. {result.problem}")
        if plan.background:  # Explanations must not rest on the rows set aside either.
            dataset = replace(opened.dataset, rows=len(self._order))
            background = Background(dataset, Extract(self.table, pool), self._options.seed)
            plan = replace(plan, background=background)
        return Candidate(opened.model, plan.unsampled(), notes=result.notes)

    def _with_values(self, example: Example) -> Example:
        opened, row = list(self.opened.values())[example.arm], example.row
        shown: dict[str, object] = {"values": opened.values_of([row])[row]}
        if opened.model and opened.dataset.media:
            rows = self.table.pick(np.array([row]), opened.dataset.needed_columns)
            shown["exhibit"] = exhibits(opened.dataset, opened.model, rows, self._options.seed)[row]
        return example.model_copy(update=shown)

    def _software(self) -> dict[str, str]:
        used: dict[str, str] = {}
        for item in self.opened.values():
            used |= software(item.dataset, item.model_facts.kind if item.model_facts else None)
        return used

    def _cut_into_blocks(self, scorer: CandidateScorer) -> list[Notice]:
        """Make blocks of time the units. Return a notice if the series is too short for that.

        How long errors stay alike shows only in the whole series, so every row is scored first.
        """
        periods, arms = len(self._units), range(len(self.opened))
        for arm in arms:
            scorer.reach(arm, range(periods))
        blocks = self._units.blocks_for(list(map(scorer.outcomes, arms)))
        self._units = self._units.in_blocks(blocks.count)
        scorer.regroup(self._units)
        code = "too-few-periods" if periods < MIN_BLOCKS else "series-too-short"
        notice = Notice(code, column=self._dataset.target.time, periods=periods, least=MIN_BLOCKS)
        return [] if blocks.enough else [notice]

    def _time_order(self, orders: Orders, scorer: CandidateScorer, arm: int) -> list[Notice]:
        """Return notices if its outcomes run in a time order that the target does not name."""
        rows, sampling = self._dataset.rows, self._sampling
        scores = np.full(rows, np.nan)
        scores[self._order] = scorer.outcomes(arm)
        columns = {"score": scores, **dict.fromkeys(("prediction", "label"), pa.nulls(rows))}
        columns |= {} if sampling.units is None else {UNIT: sampling.clusters}
        if time := self._dataset.target.time:
            columns[PERIOD] = read_periods(self.table, self._dataset.columns[time])
        return orders.notices(pa.table(columns), [scores])

    def _weight_notices(self) -> Iterator[Notice]:
        target, weights = self._dataset.target, self._sampling.weights
        if target.weight and weights is not None:
            yield from weightless_rows(target.weight, weights)
            if target.max_weight is None:
                yield Notice("largest-weight-seen", column=target.weight)

    def _measure(
        self,
        candidates: Sequence[Candidate],
        scorer: CandidateScorer,
        no_unit: Mask,
        obstacles: Sequence[Notice],
    ) -> Iterator[MeasuredCandidate]:
        sample = Extract(self.table, self._among(self._assessed))
        others = SchemeAssessor(sample, self._rest, self._options)
        pool, searches = self._among(self._order), CopySearches()
        units = len(self._order if self._units.by_rows else self._units) - int(
            (pool & no_unit).sum()
        )
        orders = Orders(self._dataset, self.table)
        names = short_names(list(self.opened))
        for index, (model, opened) in enumerate(self.opened.items()):
            located, candidate = self._located[model], candidates[index]
            copies, notes = searches.of(located, opened, pool)
            conditions = conditions_of(opened, copies, pool, units, self._own)
            notices = [*opened.dataset.notes, *notes, *conditions, *candidate.notes]
            notices += self._weight_notices()
            notices += [*obstacles, *self._time_order(orders, scorer, index)]
            yield MeasuredCandidate(
                model,
                names[index],
                opened,
                candidate,
                copies,
                list(map(Notice.of, notices)),
                scorer.is_constant(index, ASSESSED_ROWS),
                others.of(located, opened),
            )

    def _sampled(self) -> Sampled | None:
        target, weights = self._dataset.target, self._units.unit_weights
        if self._units.is_plain:
            return None
        return Sampled(
            weight=target.weight or None,
            unit=target.unit,
            time=target.time,
            units=len(self._units),
            effective=round(weights.sum() ** 2 / np.square(weights).sum()) if weights.any() else 0,
        )

    def compare(
        self, rule: Elimination | Thompson, simulations: int, show_values: bool
    ) -> Comparison:
        """Run the method, and assess each candidate on the rest of the scheme."""
        options, started = self._options, now()
        candidates = list(map(self._candidate, self.opened))
        assumed = Assumed.of(self._dataset.target, self._scheme)
        no_unit = self._sampling.without_unit & ("independent-rows" not in assumed)
        excused = "labels-missing-at-random" in assumed
        scorer = CandidateScorer(
            self.table, self._units, candidates, options.progress, no_unit, excused
        )
        obstacles = self._cut_into_blocks(scorer) if self._units.by_rows else []
        units = self._units
        result, reasons = selection.run_method(
            rule, scorer, len(candidates), len(units), options.seed, self._scheme.alpha
        )
        if obstacles:
            result.winner, reasons = None, obstacles
        measured = list(self._measure(candidates, scorer, no_unit, obstacles))
        arms = [
            describe_arm(item, scorer, result, index, self._own)
            for index, item in enumerate(measured)
        ]
        examples = list(filter(None, map(scorer.example, range(len(arms)))))
        if show_values:
            examples = [self._with_values(item) for item in examples]
        self._dataset.modality.require_unchanged()
        reliability = None
        if isinstance(rule, Thompson) and simulations:
            reliability = selection.reliability(
                rule, result, len(units), simulations, options.seed, options.device
            )
        winner, requirement = (
            None if result.winner is None else arms[result.winner],
            self._own.requirements[0].id,
        )
        return Comparison(
            winner=winner.model if winner else None,
            cautions=cautions(winner, arms, self._own) if winner else [],
            reasons=list(map(str, with_ways_out(reasons, assumed))),
            assumptions=assumed.listed(
                notice for item in measured for notice in (*item.notices, *item.on_scheme.notices)
            ),
            arms=arms,
            requirement=requirement,
            rule=rule,
            name=self._dataset.target.name,
            compared_at=started,
            seed=options.seed,
            software=self._software(),
            scheme=self._scheme,
            data=self.first.data_facts,
            joined=joined_facts(self.table),
            pool=len(units.rows),
            sampled=self._sampled(),
            standing_rows=len(self._assessed) if self._rest.requirements else 0,
            holdout=holdout.store_holdout(self.first, self.aside, None)[0],
            compared_rows=hash_rows(
                list(self.opened.values()),
                units.first(max(units.starts[result.rows], ASSESSED_ROWS)),
            ),
            reliability=reliability,
            history=[
                Step(rows=int(units.starts[rows]), draws=draws, figure=figure)
                for rows, draws, figure in result.history
            ],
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
    rule = selection.choose_rule(request.method, resolved.confidence, request.method_settings)
    if not 0 <= request.simulations <= 100_000:
        raise InputError(f"--simulations is {request.simulations}, but must be from 0 to 100,000.")
    named = _named(request.models)
    require_text([*named, out, scheme])
    located = {name: with_model(target, model, settings) for name, model in named.items()}
    _require_countable(rule, next(iter(located.values())).target)
    with new_folder(Path(out)) if out else nullcontext() as folder, unrepeated_warnings():
        with next(iter(located.values())).document.locating(), model_scope(options.limits):
            candidates = Candidates(located, resolved, chosen, request.set_aside, options)
            comparison = candidates.compare(rule, request.simulations, request.show_values)
        kept, reading = holdout.store_holdout(candidates.first, candidates.aside, folder)
        winner, command = comparison.winning_arm, None
        if out and folder and kept.file and winner and winner.sha256 and candidates.is_on_disk:
            command = holdout.write_winner(
                located[winner.model],
                candidates.table,
                kept.file,
                reading,
                scheme,
                folder,
                Path(out),
                options.trust_model_code,
            )
        comparison = comparison.model_copy(update={"holdout": kept, "command": command})
        if folder:
            write_file(folder / COMPARISON, comparison.to_json())
            write_file(folder / DOSSIER, render_comparison(comparison))
    return ShownComparison(**dict(comparison))


def _require_countable(rule: Elimination | Thompson, target: Target) -> None:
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
    comparable = [
        name
        for name, item in by_id.items()
        if find_statistic(scheme.specs[item.spec].statistic).is_per_row and not item.within
    ]
    if wanted not in by_id:
        hint = suggestion(wanted, by_id) or f" It has {listed(by_id, 30)}."
        raise InputError(f"The scheme has no requirement {quoted(wanted)}.{hint}")
    if within := by_id[wanted].within:
        raise InputError(
            f"Models cannot be compared on {quoted(wanted)}: it must hold within each "
            f"{joined(map(str, within))}, so its figure is the worst segment's, and no share of "
            "all rows. Compare on a requirement without within. The result shows how each model "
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
            "describes groups of rows or the model as a whole, so no single row is a success or a "
            "failure. "
            f"Compare on {choice}. The result shows how each model stands on {quoted(wanted)} too."
        )
    return by_id[wanted]


class ShownComparison(Comparison):
    def __repr__(self) -> str:
        return "\n".join([*report.summary(self), *assumed(self.assumptions)])

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return framed(render_comparison(self))
