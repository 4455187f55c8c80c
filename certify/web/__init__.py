"""Carries a review to a browser on this machine: parse, call, answer."""

import importlib

from certify.errors import InputError


def require_libraries() -> None:
    """Call this before importing the rest of the package."""
    for module in ("fastapi", "uvicorn"):
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise InputError(
                f"certify review needs {module}, which does not import ({error}). In certify's "
                'clone, run: pip install ".[review]"'
            ) from error
