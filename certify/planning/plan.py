"""Plan a sample for a scheme, from a target's pilot or from stated rates."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from certify.dataset.targets import TargetSource, locate
from certify.engine.scoring import Progress
from certify.formats.catalog import SchemeSource, load_scheme
from certify.formats.documents import Document, key_form
from certify.formats.planning import Rates, SamplePlan
from certify.models.language.keeping import keeping_replies
from certify.models.limits import TIMEOUT
from certify.models.options import RunOptions
from certify.planning.pilot import measure_pilot
from certify.planning.sizes import sample_plan
from certify.planning.stated import take_as_stated
from certify.planning.summary import ShownPlan


def plan(
    target: TargetSource = None,
    scheme: SchemeSource = "general",
    *,
    seed: int = 0,
    device: str = "auto",
    trust_model_code: bool = False,
    model_memory: float | None = None,
    model_timeout: float = TIMEOUT,
    allow_host: str | None = None,
    batch_size: int | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> SamplePlan:
    """Say how many rows, and how many of each group, a scheme needs.

    The target is a pilot, given as for `assess`. Or it holds stated rates: as a file, as a mapping,
    or by name, as in `plan(rates={...}, groups={...})`.
    """
    options = RunOptions(
        seed=seed,
        device=device,
        trust_model_code=trust_model_code,
        model_memory=model_memory,
        model_timeout=model_timeout,
        allow_host=allow_host,
        batch_size=batch_size,
        progress=progress,
    )
    return ShownPlan(**dict(plan_sample(target, scheme, options, settings)))


def plan_sample(
    target: TargetSource,
    scheme: SchemeSource,
    options: RunOptions,
    settings: Mapping[str, Any] | None = None,
) -> SamplePlan:
    """Return the plan. A target is taken as stated rates if it has their keys, and no data."""
    document, resolved = _document(target, settings or {}), load_scheme(scheme)
    keys = set(map(key_form, document.data if isinstance(document.data, dict) else ()))
    if keys & {"rates", "groups"} and "data" not in keys:
        with document.locating():
            basis = take_as_stated(document.parse(Rates), resolved)
    else:
        located = locate(target, settings)
        with keeping_replies("plan", Path.cwd(), located.target.to_json()):
            basis = measure_pilot(located, resolved, options)
    return sample_plan(basis, resolved.conditions)


def _document(target: TargetSource, settings: Mapping[str, Any]) -> Document:
    if isinstance(target, str | os.PathLike):
        return Document.from_yaml(Path(target)).overridden(settings)
    is_keys = target is None or isinstance(target, Mapping)  # `locate` refuses anything else.
    return Document("target", {**(target or {}), **settings} if is_keys else {})
