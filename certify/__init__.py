"""Statistically sound, signed and replayable assessments of machine-learning models.

The names in `__all__` are the whole public interface. They load on first use, so that verifying a
certificate does not pay for pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from certify.version import VERSION as __version__

if TYPE_CHECKING:
    from certify.certifier.verification import verify
    from certify.errors import CertifyError, DoesNotFit, InputError, InvalidCertificate, Refused
    from certify.scores.batch import Batch
    from certify.scores.registry import Scores, score
    from certify.workflows.assess import assess
    from certify.workflows.compare import compare
    from certify.workflows.issue import issue
    from certify.workflows.keygen import keygen
    from certify.workflows.replay import replay
    from certify.workflows.results import load_report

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
    "compare",
    "issue",
    "keygen",
    "load_report",
    "replay",
    "score",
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
    "assess": "workflows.assess",
    "compare": "workflows.compare",
    "issue": "workflows.issue",
    "keygen": "workflows.keygen",
    "load_report": "workflows.results",
    "replay": "workflows.replay",
    "score": "scores.registry",
    "verify": "certifier.verification",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'certify' has no attribute {name!r}")
    return getattr(import_module(f"certify.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
