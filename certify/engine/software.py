"""The versions that a run's results depend on."""

from importlib.metadata import version

from certify.dataset.binding import Layout
from certify.version import VERSION

_LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "scikit-learn")


def software(layout: Layout | None = None, kind: str | None = None) -> dict[str, str]:
    names = list(_LIBRARIES)
    if layout and layout.signature and layout.signature.device:
        names += ["torch", *(["transformers"] if kind == "hugging face" else [])]
    names += ["pillow"] if layout and layout.target.image else []
    return {"certify": VERSION, **{name: version(name) for name in names}}
