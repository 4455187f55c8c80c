"""Carries a review to a browser on this machine: parse, call, answer."""

import importlib

from certify.errors import missing_extra


def require_libraries() -> None:
    """Call this before importing the rest of the package."""
    for module in ("fastapi", "uvicorn"):
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise missing_extra(f"certify review needs {module}", "review", error) from error
