"""The libraries that only some model formats need."""

import importlib
import os
import sys
from typing import Any

from certify.errors import missing_extra

_EXTRAS = {"onnxruntime": "onnx", "transformers": "huggingface"}


def is_torch_module(item: object) -> bool:
    """Without importing torch, which is slow."""
    return "torch" in sys.modules and isinstance(item, sys.modules["torch"].nn.Module)


def library(module: str, model: str) -> Any:
    """The module, or an error that says how to install it for the model of this name."""
    if module == "onnxruntime":
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read once, on import.
    try:
        return importlib.import_module(module)
    except ImportError as error:
        extra = _EXTRAS.get(module, module)
        raise missing_extra(f"{model}: this model needs {module}", extra, error) from error
