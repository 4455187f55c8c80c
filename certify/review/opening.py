"""Opens an audit's folder for review, with the model if it can be had, and keeps it learning."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from threading import Event, Thread

from certify.auditor import store
from certify.auditor.basis import renew_basis
from certify.auditor.outcome_audits import renew_standing
from certify.auditor.pool import reopen_pool
from certify.auditor.rounds import under_review
from certify.errors import CertifyError, InputError
from certify.formats.audit import Audit
from certify.models.limits import ModelLost, model_scope
from certify.models.options import RunOptions
from certify.review.cases import CaseIndex, Explainer
from certify.review.session import Review
from certify.text import plural

_POLL_SECONDS, _QUIET_POLLS = 0.05, 60

log = logging.getLogger("certify")


@contextmanager
def open_review(
    folder: Path, options: RunOptions, target: Path | None = None, *, background: bool = True
) -> Iterator[Review]:
    """Open an audit for review, and bring its dossier up to date when the block ends.

    Without `background`, the caller has to call `learn`.
    """
    store.read_audit(folder)  # A lock would make the folder.
    warnings: list[str] = []
    with ExitStack() as stack:
        stack.enter_context(under_review(folder))
        judged = store.read_audit(folder)
        audit, cases = judged.audit, store.read_all_cases(folder, judged)
        case_index = CaseIndex(audit, cases, store.read_exchanges(folder, audit))
        renew_basis(folder, audit, options, target)
        explainer = _explainer(folder, case_index, target, options, warnings, stack)
        assess = partial(renew_standing, folder, options=options, target=target)
        review = Review(folder, case_index, explainer, warnings, options.device, assess)
        if review.overview().rows < len(audit.picks):
            raise InputError(" ".join([f"{folder}: the images are not in the folder.", *warnings]))
        for text in warnings:
            log.warning("%s", text)
        stack.callback(review.dossier)
        if background:
            review.warm_up()
            review.learn()  # So the first case already follows from the earlier judgements.
            stop = Event()
            thread = Thread(
                target=_learn_in_background, args=(review, stop), name="auditor", daemon=True
            )
            thread.start()
            stack.callback(thread.join)
            stack.callback(stop.set)
        yield review


def _explainer(
    folder: Path,
    case_index: CaseIndex,
    target: Path | None,
    options: RunOptions,
    warnings: list[str],
    stack: ExitStack,
) -> Explainer | None:
    audit = case_index.audit
    if audit.question:  # The replies are in the folder, and have no explanation.
        return None
    if audit.model is None:
        warnings.append("The outputs were recorded, so no case has an explanation.")
        return None
    try:
        with ExitStack() as opening:
            opening.enter_context(_tolerant_scope(options))
            pool = reopen_pool(target or store.require_target(folder, audit), audit, options)
            explainer = Explainer(pool, case_index.rows)
            opening.callback(explainer.close)
            stack.enter_context(opening.pop_all())
    except CertifyError as error:
        if target is not None:
            raise
        warnings.append(f"{_without_model(audit)} {error}")
        return None
    return explainer


def _without_model(audit: Audit) -> str:
    picks = plural(len(audit.picks), "pick")
    if audit.medium == "image":
        return f"Without the model, at most the {picks} can be shown."
    if audit.certifying and audit.certifying.level == 1:
        return "Without the model, no case has an explanation."
    return f"Without the model, only the {picks} can have an explanation."


@contextmanager
def _tolerant_scope(options: RunOptions) -> Iterator[None]:
    """Open a model scope that ends quietly if the model was lost, which spoils no judgement."""
    ended = False
    try:
        with model_scope(options.limits):
            yield
            ended = True
    except ModelLost:
        if not ended:
            raise


def _learn_in_background(review: Review, stop: Event) -> None:
    """Learn after each judgement, and write the dossier in a pause."""
    seen, quiet, problem = None, 0, None
    while not stop.wait(_POLL_SECONDS):
        try:
            judged = review.judged
            seen, quiet = judged, quiet + 1 if judged is seen else 0
            review.learn()
            if quiet == _QUIET_POLLS:
                review.dossier()
        except CertifyError as error:
            if str(error) != problem:
                log.warning("%s", problem := str(error))
