"""Runs a strategy over a pool. Where explaining all would take too long, it shortlists first."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from certify.errors import InputError
from certify.evidence.auditor import strategies
from certify.evidence.auditor.picker import Batch
from certify.evidence.batching import in_batches
from certify.evidence.engine import Progress
from certify.evidence.independence import draw_units
from certify.formats.audit import Auditor
from certify.notices import Notice
from certify.stats.arrays import Ints, Mask
from certify.workflows.audit.auditors import picker_of, screen_of
from certify.workflows.audit.keeping import Keeper
from certify.workflows.audit.lens import NO_COLUMNS, Embedding, Seen
from certify.workflows.audit.pool import Pool
from certify.workflows.measuring import Options


def pick(
    pool: Pool,
    auditor: Auditor | None,
    strategy: str,
    budget: int,
    device: str,
    options: Options,
    warnings: list[Notice],
    keeper: Keeper,
) -> Ints:
    seed, classes = options.seed, auditor.classes if auditor else pool.classes
    explains = _explains(pool, auditor, strategy)
    embedding: Embedding
    if auditor:
        (picker, embedding), (screen, columns) = picker_of(auditor), screen_of(auditor)
    else:
        picker, screen = (
            strategies.train(name, None, None, seed=seed) for name in (strategy, "least-confidence")
        )
        embedding = columns = NO_COLUMNS

    def cases(parts: Iterator[Seen], embedding: Embedding) -> Iterator[Batch]:
        return ((seen.rows.numbers, pool.cases(seen, embedding, classes)) for seen in parts)

    drawn = draw_units(pool.layout, pool.table, seed)
    if explains and drawn.sum() > (most := max(pool.lens.most_explained, 2 * budget)):
        parts = keeper.watch(_seen(pool, drawn, options.progress), drawn)
        best = screen.pick(cases(parts, columns), most, seed=seed)
        parts = _seen(pool, np.isin(np.arange(len(drawn)), best), options.progress, explain=True)
        warnings.append(Notice("pool-shortlisted", rows=most))
    else:
        parts = keeper.watch(_seen(pool, drawn, options.progress, explain=explains), drawn)
    has_features = pool.layout.media or pool.context_columns
    if strategy == "gradient-length" and has_features and (first := next(parts, None)):
        embedding, parts = pool.lens.fit(first), chain([first], parts)
    numbers = picker.pick(cases(parts, embedding), budget, seed=seed, device=device)
    if pool.unanswered:
        warnings.append(Notice("unanswered-in-pool", rows=pool.unanswered))
    return numbers


def _explains(pool: Pool, auditor: Auditor | None, strategy: str) -> bool:
    wanted = auditor.explains if auditor else strategy == "gradient-length"
    if wanted and pool.layout.media and not pool.lens.can_explain:
        raise InputError(
            f"The strategy {strategy} needs heat maps, which this model does not give. Use "
            "--strategy least-confidence, or train an auditor for it."
        )
    return wanted and pool.lens.can_explain


def _seen(
    pool: Pool, chosen: Mask, progress: Progress | None, *, explain: bool = False
) -> Iterator[Seen]:
    """Rows that get explained are few, so they are gathered into full batches."""
    whole = (
        [pool.table.pick(np.flatnonzero(chosen))]
        if explain
        else (rows.where(chosen[rows.numbers]) for rows in pool.table.batches())
    )
    for rows in whole:
        for part in in_batches(rows, pool.layout.batch_rows):
            seen = pool.look(part)
            if len(seen.answers):
                yield pool.lens.explain(seen) if explain else seen
            if progress:
                progress(int(part.numbers[-1]) + 1, pool.layout.rows)
