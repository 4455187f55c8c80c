"""The digests of a model that is named by one file, and has modules beside it."""

from collections.abc import Collection
from pathlib import Path, PurePosixPath

from certify.files import digest_file


def with_modules(path: Path, model: str, signed: Collection[str]) -> dict[str, str] | None:
    """Return the digests of a model's file, and of the signed modules that still lie beside it.

    `model` is its signed name. Returns None unless `signed` holds that, and otherwise only Python
    files. A package that would be imported in place of one is listed too, and so counts as added.
    """
    modules = [PurePosixPath(name) for name in signed if name.endswith(".py")]
    others = [name for name in signed if not name.endswith(".py")]
    is_inside = not any(name.is_absolute() or ".." in name.parts for name in modules)
    if path.is_dir() or not modules or others != [model] or not is_inside:
        return None
    modules += [name.with_suffix("") / "__init__.py" for name in modules]
    modules += [folder / "__init__.py" for name in modules for folder in name.parents[:-1]]
    found = {str(n): digest_file(path.parent / n) for n in modules if (path.parent / n).is_file()}
    return {model: digest_file(path), **found}
