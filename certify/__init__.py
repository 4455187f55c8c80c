"""Statistically sound, signed and replayable assessments of machine-learning models.

The names in `__all__` are the whole public interface. They load on first use, so that verifying a
certificate does not pay for pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from certify.version import VERSION as __version__

if TYPE_CHECKING:
    from certify.certifier.verification import verify
    from certify.errors import CertifyError, InputError, InvalidCertificate, Refused
    from certify.workflows.assess import assess
    from certify.workflows.compare import compare
    from certify.workflows.issue import issue
    from certify.workflows.keygen import keygen
    from certify.workflows.replay import replay
    from certify.workflows.results import load_report

__all__ = [
    "CertifyError",
    "InputError",
    "InvalidCertificate",
    "Refused",
    "__version__",
    "assess",
    "compare",
    "issue",
    "keygen",
    "load_report",
    "replay",
    "verify",
]

_HOMES = {
    "CertifyError": "errors",
    "InputError": "errors",
    "InvalidCertificate": "errors",
    "Refused": "errors",
    "assess": "workflows.assess",
    "compare": "workflows.compare",
    "issue": "workflows.issue",
    "keygen": "workflows.keygen",
    "load_report": "workflows.results",
    "replay": "workflows.replay",
    "verify": "certifier.verification",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'certify' has no attribute {name!r}")
    return getattr(import_module(f"certify.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
