"""The review screen: its state, its queue of cases, and its server."""

import importlib

from certify.errors import missing_extra


def require_libraries() -> None:
    """Call this before importing the rest of the package."""
    for module in ("fastapi", "uvicorn"):
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise missing_extra(f"certify review needs {module}", "review", error) from error
