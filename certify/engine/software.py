"""The versions that a run's results depend on."""

from importlib import import_module
from importlib.metadata import version

from certify.dataset.binding import Dataset
from certify.version import VERSION

_ALWAYS_LOADED = ("numpy", "scipy", "pandas", "pyarrow")
_LIBRARIES = (*_ALWAYS_LOADED, "scikit-learn")


def software(dataset: Dataset | None = None, kind: str | None = None) -> dict[str, str]:
    names = list(_LIBRARIES)
    if dataset and dataset.signature and dataset.signature.device:
        names += ["torch", *(["transformers"] if kind == "hugging face" else [])]
    names += dataset.modality.libraries if dataset else ()
    backend = dataset and dataset.signature and dataset.signature.image_backend
    names += [backend] if backend and backend != "pil" else ()
    found = {"certify": VERSION, **{name: _version(name) for name in names}}
    return found | ({"image-backend": backend} if backend else {})


def _version(name: str) -> str:
    """Reading a package's metadata takes longer than asking a module that is loaded anyway."""
    return str(import_module(name).__version__) if name in _ALWAYS_LOADED else version(name)
