"""From full or partial judgements to what a strategy learns."""

from dataclasses import replace

import numpy as np

from certify.errors import InputError
from certify.evidence.auditor.cases import Cases, Judged
from certify.evidence.auditor.settings import Settings
from certify.stats.arrays import Floats

LARGE_ERROR = 0.9
"""Where nobody said which numbers are wrong, those past this quantile of the errors are."""


def judged_cases(cases: Cases, judged: Judged) -> tuple[Cases, Judged]:
    """The cases of which anything is known, with Level 1 filled in from the truth."""
    if len(cases) != len(judged):
        raise ValueError("There must be one judgement for each case.")
    miss = np.abs(cases.answers - judged.truth)
    labelled = ~np.isnan(miss)
    if not cases.is_regression:
        derived = labelled & np.isnan(judged.level1)
        judged = replace(judged, level1=np.where(derived, miss > 0, judged.level1))
    elif labelled.any() and np.isnan(judged.level1).all():
        large = miss > np.quantile(miss[labelled], LARGE_ERROR)
        judged = replace(judged, level1=np.where(labelled, large, np.nan))
    if not judged.known.any():
        raise InputError("No case is judged, so there is nothing to learn from. Supply labels.")
    return cases.take(judged.known), judged.take(judged.known)


def either(chances: Floats) -> Floats:
    """The chance of an error on any level, from one column for each."""
    return np.asarray(1 - (1 - chances).prod(axis=1))


def error_chances(judged: Judged) -> Floats:
    """1 for an error and 0 for none. A level that is unknown counts at its average."""
    return either(_filled(judged.levels))


def rewards(cases: Cases, judged: Judged, settings: Settings) -> Floats:
    miss = np.abs(cases.answers - judged.truth)
    if not (cases.is_regression and settings.graded and (miss > 0).any()):
        return error_chances(judged)
    # A mean of 1 frees the reward of the label's unit, and sets it against Level 2's reward of 1.
    graded = (miss / np.nanmax(miss)) ** settings.exponent
    graded /= np.nanmean(graded)
    return np.asarray(_filled(np.column_stack([graded, judged.level2])).sum(axis=1))


def _filled(levels: Floats) -> Floats:
    """Dropping half-judged cases would keep only their errors; zeros would call them right."""
    known = ~np.isnan(levels)
    means = np.nansum(levels, axis=0) / np.maximum(known.sum(axis=0), 1)
    return np.where(known, levels, means)
