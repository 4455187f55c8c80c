"""Statistically sound, signed and replayable assessments of machine-learning models.

The names in `__all__` are the whole public interface. They load on first use, so that verifying a
certificate does not pay for pandas. No submodule may have one of these names, since importing it
would take the name's place.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from certify.version import VERSION as __version__

if TYPE_CHECKING:
    from certify.auditor.functions import (
        audit,
        audit_draw,
        audit_judge,
        audit_next,
        audit_train,
        load_audit,
    )
    from certify.certifier.issue import issue
    from certify.comparator.compare import compare
    from certify.diagnosis.diagnose import diagnose
    from certify.errors import CertifyError, DoesNotFit, InputError, InvalidCertificate, Refused
    from certify.monitoring.functions import load_monitor, monitor
    from certify.planning.plan import plan
    from certify.runs.assess import assess
    from certify.runs.replay import replay
    from certify.runs.results import load_report
    from certify.scores.batch import Batch
    from certify.scores.registry import Scores, score
    from certify.signing.signers import keygen
    from certify.signing.verification import verify
    from certify.submissions.pack import pack
    from certify.submissions.unpack import unpack

__all__ = [
    "Batch",
    "CertifyError",
    "DoesNotFit",
    "InputError",
    "InvalidCertificate",
    "Refused",
    "Scores",
    "__version__",
    "assess",
    "audit",
    "audit_draw",
    "audit_judge",
    "audit_next",
    "audit_train",
    "compare",
    "diagnose",
    "issue",
    "keygen",
    "load_audit",
    "load_monitor",
    "load_report",
    "monitor",
    "pack",
    "plan",
    "replay",
    "score",
    "unpack",
    "verify",
]

_HOMES = {
    "Batch": "scores.batch",
    "CertifyError": "errors",
    "DoesNotFit": "errors",
    "InputError": "errors",
    "InvalidCertificate": "errors",
    "Refused": "errors",
    "Scores": "scores.registry",
    "assess": "runs.assess",
    "audit": "auditor.functions",
    "audit_draw": "auditor.functions",
    "audit_judge": "auditor.functions",
    "audit_next": "auditor.functions",
    "audit_train": "auditor.functions",
    "compare": "comparator.compare",
    "diagnose": "diagnosis.diagnose",
    "issue": "certifier.issue",
    "keygen": "signing.signers",
    "load_audit": "auditor.functions",
    "load_monitor": "monitoring.functions",
    "load_report": "runs.results",
    "monitor": "monitoring.functions",
    "pack": "submissions.pack",
    "plan": "planning.plan",
    "replay": "runs.replay",
    "score": "scores.registry",
    "unpack": "submissions.unpack",
    "verify": "signing.verification",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'certify' has no attribute {name!r}")
    return getattr(import_module(f"certify.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
