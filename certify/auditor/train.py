"""Train an auditor on the rows that have a label, a verdict by rule, or a person's judgement."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from certify.auditor.explainers import NO_COLUMNS, PredictedRows
from certify.auditor.learning import strategies
from certify.auditor.learning.cases import Judged, MediaEmbedding
from certify.auditor.learning.patterns import find_patterns
from certify.auditor.learning.settings import PRESETS, Settings
from certify.auditor.learning.strategies import compare_on_held_out
from certify.auditor.learning.tables import TableEmbedding
from certify.auditor.origins import AuditTarget, located_of
from certify.auditor.pool import Pool
from certify.auditor.saved import ONE_MODEL, stored
from certify.auditor.store import read_audit
from certify.bounds.arrays import Floats
from certify.bounds.draws import uniform
from certify.dataset.independence import draw_units
from certify.dataset.targets import Opened, open_target
from certify.errors import InputError
from certify.files import require_absent, write_file
from certify.formats.audit import ERRORS_AT, SURE, Deciding, JudgedAudit
from certify.formats.auditor import Auditor, Trial
from certify.formats.base import now
from certify.formats.setup import is_same_model
from certify.formats.tolerances import ErrorTolerance
from certify.models.devices import choose_device
from certify.models.limits import model_scope
from certify.models.options import RunOptions
from certify.tables.spelling import Matcher
from certify.text import joined, quoted

MAX_ROWS = 20_000

log = logging.getLogger("certify")


def choose_settings(preset: str, state: str | None, budget: int, explanation: bool) -> Settings:
    """Return a preset's settings, changed by the flags."""
    if preset not in PRESETS:
        raise InputError(
            f"The preset is {quoted(preset)}, but must be {joined(PRESETS, word='or')}."
        )
    if state and PRESETS[preset].estimator:
        log.warning("--state-design has no effect without --preset paper, which alone has a state.")
    changes = {
        "budget": budget,
        "explanation": explanation,
        "state": state or PRESETS[preset].state,
    }
    return Settings(**{**vars(PRESETS[preset]), **changes})


def train_auditor(
    target: AuditTarget,
    out: Path,
    *,
    strategy: str,
    settings: Settings,
    tolerance: ErrorTolerance | None,
    audits: Sequence[Path],
    options: RunOptions,
) -> Auditor:
    """Train a strategy on the target's judged rows, and write the auditor to `out`."""
    require_absent(out)
    if not strategies.needs_training(strategy):
        raise InputError(
            f"The strategy {strategy} needs no training. Give it to certify audit run."
        )
    with model_scope(options.limits):
        auditor = _train(target, strategy, settings, tolerance, audits, options)
    write_file(out, auditor.to_json())
    return auditor


def _train(
    target: AuditTarget,
    strategy: str,
    settings: Settings,
    tolerance: ErrorTolerance | None,
    audits: Sequence[Path],
    options: RunOptions,
) -> Auditor:
    located, seed = located_of(target), options.seed
    name = located.document.name
    located.require_files(["model"], ONE_MODEL)
    if audits:
        located.require_files(["data"], "So nothing shows that the judgements are of its rows.")
    with located.document.locating():
        opened = open_target(located, options)
        pool = Pool(located, options, like=opened)
    is_invalid = isinstance(tolerance, int | float) and not 0 <= tolerance < np.inf
    if pool.is_regression and (located.target.label if tolerance is None else is_invalid):
        raise InputError(
            "The predictions are numbers. Say how far off is wrong with --tolerance, from 0 up."
        )
    people = [_judged_here(folder, pool) for folder in audits]
    explainer, is_media = pool.explainer, pool.dataset.media is not None
    ruled = explainer.ruled_rows()
    has_rule = bool(ruled.any())
    on_reasons = (
        has_rule or not settings.unmasked or any(item.rows_called(ERRORS_AT[2]) for item in people)
    )
    # A text's or an image's embeddings come with its explanation, even where the mask is not used.
    explains = explainer.can_explain and (is_media or (settings.explanation and on_reasons))
    settings = replace(settings, explanation=explains and settings.explanation)

    labels = _labels(opened, pool)
    known = ~np.isnan(labels) & draw_units(opened.dataset, opened.table, seed)
    by_people = np.isin(np.arange(len(known)), [row for item in people for row in item.judged])
    priority = 3 * by_people + known + ruled
    count = min(
        explainer.max_explained if explains or has_rule else MAX_ROWS, int((priority > 0).sum())
    )
    tiebreak = uniform(seed, "audit/train", np.arange(len(known)))
    numbers = np.argsort(-(priority + tiebreak), kind="stable")[:count]
    if not len(numbers):
        raise InputError(
            f"{name}: no row is judged, so there is nothing to learn from. Add label or "
            "reasoning to the target, or give --judgements."
        )
    plain = pool.predict(pool.table.pick(numbers))
    predicted = explainer.explain(plain) if explains and len(plain.answers) else plain
    judged = _judged(predicted, pool, labels[predicted.rows.numbers], tolerance, people, has_rule)
    if not judged.known.any():
        raise InputError(
            f"{name}: no row has both a prediction and a sure judgement, so there is nothing "
            "to learn from."
        )
    columns = (
        NO_COLUMNS
        if is_media and predicted.context.empty
        else TableEmbedding.fit(predicted.context)
    )
    embedding = explainer.fit(predicted) if explains else columns
    cases, device = pool.cases(predicted, embedding, pool.classes), choose_device(options.device)

    picker = strategies.train(strategy, cases, judged, settings=settings, seed=seed, device=device)
    screen = strategies.train(
        "ranker",
        pool.cases(plain, columns, pool.classes),
        judged,
        settings=replace(PRESETS["default"], explanation=False),
        seed=seed,
    )
    trial = compare_on_held_out(cases, judged, settings=settings, seed=seed, device=device)
    found = {name: (item.errors, item.level2_only) for name, item in trial.found.items()}
    return Auditor(
        strategy=strategy,
        model=pool.opened.model_facts,
        medium=located.target.medium,
        layer=located.target.reasoning.layer if located.target.reasoning else None,
        data=pool.opened.data_facts,
        task=pool.dataset.outcomes.task,
        classes=pool.classes,
        tolerance=tolerance if pool.is_regression else None,
        explains=explains,
        trained_at=now(),
        seed=seed,
        device=device,
        judged=int(judged.known.sum()),
        errors=(int(judged.errors.sum()), int(judged.level2_only.sum())),
        trial=Trial(
            held_out=trial.held_out, picks=trial.budget, found=found, why_not=trial.why_not
        ),
        patterns=list(
            map(str, find_patterns(predicted.context[judged.known], judged.errors[judged.known]))
        ),
        embedding=columns.to_json(),
        media_embedding=embedding.to_json() if isinstance(embedding, MediaEmbedding) else None,
        picker=stored(picker),
        screen=stored(screen),
    )


def _judged_here(folder: Path, pool: Pool) -> JudgedAudit:
    judged, facts = read_audit(folder), pool.opened.model_facts
    same_model = is_same_model(judged.audit.model, facts)
    same_model &= judged.audit.deciding == Deciding.of(pool.dataset.target)
    if not same_model or judged.audit.data.sha256 != pool.opened.data_facts.sha256:
        raise InputError(
            f"{folder}: these judgements are about another model or table than the target's."
        )
    return judged


def _labels(opened: Opened, pool: Pool) -> Floats:
    """Return the labels, coded as the pool's classes. One that is never predicted is −1."""
    label = opened.dataset.vocabulary.label
    if label is None:
        return np.full(opened.dataset.rows, np.nan)
    labels = label.read_all(opened.table)
    if pool.is_regression:
        return labels
    found = [Matcher(pool.classes).find(name) for name in opened.dataset.outcomes.classes]
    other = 1 if pool.dataset.vocabulary.scores else -1  # "not favorable"
    places = np.array([*(other if at is None else at for at in found), np.nan], dtype=float)
    return np.asarray(places[np.nan_to_num(labels, nan=-1).astype(int)])


def _judged(
    predicted: PredictedRows,
    pool: Pool,
    labels: Floats,
    tolerance: ErrorTolerance | None,
    people: Sequence[JudgedAudit],
    has_rule: bool,
) -> Judged:
    """Combine labels, rule and people. A row is an error if any of them says so."""
    if pool.is_regression:
        off = pool.dataset.task.is_wrong(predicted.answers, labels, tolerance)
    else:
        off = predicted.answers != labels
    levels = {1: np.where(np.isnan(labels), np.nan, off), 2: np.full(len(labels), np.nan)}
    if has_rule and len(labels):
        attributions = pool.explainer.attribute(predicted, {})
        # Left unknown, exempt rows would look like the worst errors, and fill the picks.
        levels[2] = np.where(attributions.exempt, 0, attributions.broken)
    for item in people:
        for level, judgements in ERRORS_AT.items():
            # A label column says nothing about the reasons.
            looked = (j for j in item.standing if level == 1 or j.is_by_a_person)
            sure = np.isin(predicted.rows.numbers, [j.row for j in looked if j.judgement in SURE])
            wrong = np.isin(predicted.rows.numbers, list(item.rows_called(judgements)))
            levels[level] = np.fmax(levels[level], np.where(sure, wrong, np.nan))
    return Judged(
        levels[1], levels[2], labels if pool.is_regression else np.where(labels < 0, np.nan, labels)
    )
