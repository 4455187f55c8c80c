"""How a candidate stands on a whole scheme, since the best on one requirement may be useless."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from certify.evidence.comparator import Candidate
from certify.evidence.independence import copy_notices
from certify.evidence.reports import derive_report
from certify.files import scratch_folder
from certify.formats.comparison import Arm
from certify.formats.report import Finding
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.formats.setup import Independence, Setup, TableFacts
from certify.inputs.model_files import LoadedModel
from certify.inputs.tables import Table
from certify.notices import Notice
from certify.scores.reasoning import wrong_reasons
from certify.scores.registry import find_score
from certify.stats.arrays import Mask
from certify.stats.betting import anytime_share_bounds
from certify.stats.verdicts import decide
from certify.text import listed, plural, quoted
from certify.workflows.copies import find_copies
from certify.workflows.locating import Located
from certify.workflows.marking import marked_rows
from certify.workflows.measuring import Gathered, Options, gathering
from certify.workflows.targets import Opened

CONSTANT = Notice("constant-model")


def only(scheme: ResolvedScheme, requirements: list[Requirement]) -> ResolvedScheme:
    return scheme.model_copy(update={"requirements": requirements})


class Standings:
    """Ordinary assessments of the candidates on some of the rows."""

    def __init__(self, rows: Table, scheme: ResolvedScheme, options: Options) -> None:
        self._rows, self._scheme, self._options = rows, scheme, options
        self._copies: dict[frozenset[str], tuple[Independence, TableFacts | None, list[str]]] = {}
        """Candidates that use the same inputs share one search of the training data."""

    def of(self, located: Located, opened: Opened) -> tuple[list[Finding], list[str]]:
        """The findings, and the warnings."""
        assert opened.model is not None
        assert opened.model_facts is not None
        scheme, options = self._scheme, self._options
        if not scheme.requirements:
            return [], list(opened.layout.notes)
        model = LoadedModel(opened.model, opened.model_facts)
        sources = {**located.sources, "data": self._rows, "model": model}
        # Only a score that prepares something can read the training data itself.
        scores = (find_score(scheme.specs[item.spec].score) for item in scheme.requirements)
        shares = "train_data" in sources and not any(score.prepare for score in scores)
        own = replace(located, sources=sources)
        if shares:
            target = located.target.model_copy(update={"train_data": None})
            rest = {key: source for key, source in sources.items() if key != "train_data"}
            own = replace(located, target=target, sources=rest)
        # Only the simulations use the GPU then, and an assessment would warn that it does not.
        is_idle = options.device == "cuda" and not opened.model.signature.device
        options = replace(options, progress=None, device="auto" if is_idle else options.device)
        with (
            scratch_folder() as scratch,
            gathering(own, scheme, scratch, options, ()) as gathered,
        ):
            setup = self._with_copies(located, gathered) if shares else gathered.setup
            report = derive_report(scratch, setup)
        findings = [item.without_rows() for item in report.findings]
        return findings, report.warnings

    def _with_copies(self, located: Located, gathered: Gathered) -> Setup:
        opened, setup = gathered.opened, gathered.setup
        assert opened.layout.features is not None
        if (used := opened.layout.features.used) not in self._copies:
            notes: list[str] = []
            whole = replace(opened, extras=replace(opened.extras, sources=located.sources))
            self._copies[used] = *find_copies(located, whole, gathered.drawn, notes), notes
        independence, facts, notes = self._copies[used]
        found = {"independence": independence, "train_data": facts, "notes": [*setup.notes, *notes]}
        return setup.model_copy(update={"target": located.target, **found})


def doubts(located: Located, opened: Opened, pool: Mask, scheme: ResolvedScheme) -> list[str]:
    """The scheme's conditions that these rows break, which would void a finding too."""
    conditions, layout, blanks, copies = scheme.conditions, opened.layout, {}, None
    label, spec = layout.vocabulary.label, scheme.specs[scheme.requirements[0].spec]
    if label and "label" in spec.needs:
        blanks["are unlabelled"] = int(np.isnan(label.read_all(opened.table))[pool].sum())
    if layout.media and find_score(spec.score).function is wrong_reasons:
        blanks["have no marks"] = int((~marked_rows(layout, opened.table))[pool].sum())
    if "train_data" in located.sources or conditions.max_duplicates is not None:
        copies = find_copies(located, opened, pool, [])[0]
    shares = [rows / pool.sum() for rows in blanks.values()]
    most = conditions.max_unlabelled
    found = [Notice("too-many-unlabelled", share=item, most=most) for item in shares if item > most]
    found += copy_notices(copies, conditions) if copies else []
    return [item for item in found if item.effect != "assumes"]


def short_names(models: Sequence[str]) -> list[str]:
    """Each file's name, with as many of its folders as tell it from the others."""
    paths = [Path(model).parts for model in models]
    names = []
    for model, parts in zip(models, paths, strict=True):
        endings = (parts[-n:] for n in range(1, len(parts) + 1))
        own = (end for end in endings if sum(other[-len(end) :] == end for other in paths) == 1)
        names.append(str(Path(*found)) if (found := next(own, None)) else model)
    return names


def describe_arm(
    model: str,
    name: str,
    opened: Opened,
    candidate: Candidate,
    tally: tuple[int, int],
    scheme: ResolvedScheme,
    standing: tuple[list[Finding], list[str]],
    is_void: bool,
) -> Arm:
    """`scheme` has the compared requirement alone, and `tally` the successes and the draws."""
    assert opened.model_facts is not None
    (successes, draws), limit = tally, scheme.requirements[0].limit
    counted = successes if candidate.plan.jobs[0].spec.better == "higher" else draws - successes
    lower, upper = anytime_share_bounds(counted, draws, scheme.alpha)
    others, warnings = standing[0], [*standing[1], *candidate.notes]
    if candidate.constant:
        warnings = [*warnings, CONSTANT]
    about_fairness = candidate.plan.jobs[0].spec.property.split(".")[0] == "fairness"
    verdict = decide(lower, upper, limit) if limit else "reported"
    if limit and candidate.plan.jobs[0].spec.strict and counted:
        verdict = "fail"
    if limit and (is_void or (candidate.constant and about_fairness)):
        verdict = "inconclusive"
    if candidate.unanswered:
        warnings = [
            *warnings,
            f"It gave no answer for {plural(candidate.unanswered, 'row')}, which count against it.",
        ]
    return Arm(
        model=model,
        name=name,
        sha256=opened.model_facts.sha256,
        draws=draws,
        successes=successes,
        scored=candidate.scored,
        estimate=counted / draws if draws else None,
        lower=lower,
        upper=upper,
        verdict=verdict,
        others=others,
        warnings=list(dict.fromkeys(warnings)),
    )


def cautions(winner: Arm, arms: list[Arm], scheme: ResolvedScheme) -> list[str]:
    """These are quoted in assessments, so they say which rows and which scheme they are about."""
    requirement, limit = scheme.requirements[0].id, scheme.requirements[0].limit

    def with_verdict(arm: Arm, verdict: str) -> list[str]:
        own = [requirement] if arm.verdict == verdict else []
        return own + [item.requirement for item in arm.others if item.verdict == verdict]

    found = []
    if CONSTANT in winner.warnings:
        found.append("It gives every row the same answer, so it is of no use.")
    if failed := with_verdict(winner, "fail"):
        found.append(
            f"In the comparison it fails {listed(failed)}, so it cannot be certified under the "
            f"scheme {quoted(scheme.id)}."
        )
        if sound := [
            arm.name
            for arm in arms
            if not with_verdict(arm, "fail") and CONSTANT not in arm.warnings
        ]:
            found.append(f"No failure was shown for {listed(sound)}.")
    unsettled = [item.requirement for item in winner.others if item.verdict == "inconclusive"]
    beyond = limit and winner.estimate is not None and not limit.holds(winner.estimate)
    if beyond and winner.verdict == "inconclusive":
        unsettled.insert(0, requirement)
    if unsettled:
        found.append(f"The comparison's rows do not show that it meets {listed(unsettled)}.")
    return found
