"""Stands in for torch after a device-side assert. A worker imports this to unpickle `strike`."""

import sys
from types import SimpleNamespace


def synchronize():
    raise RuntimeError("CUDA error: device-side assert triggered")


def strike():
    cuda = SimpleNamespace(is_initialized=lambda: True, synchronize=synchronize)
    sys.modules["torch"] = SimpleNamespace(cuda=cuda, Tensor=type("Tensor", (), {}))
