"""Keeps a model's code away from git's files, which a folder's digest leaves out.

A file that is opened in Python is caught when that happens. A test of whether it exists, or a
native library that opens it, would go unseen, so the source is searched for such paths too.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from certify.errors import InputError
from certify.files import GIT_NAMES
from certify.text import quoted

_SEPARATOR = re.compile(r"[/\\]")
_TAKE_PATHS = ("Path", "exists", "glob", "isdir", "isfile", "join", "joinpath", "open", "with_name")


def names_git(path: str) -> bool:
    """Return whether a path, with either separator, leads through any of git's files."""
    return any(part in GIT_NAMES for part in _SEPARATOR.split(path))


def is_in_git(path: Path, folder: Path) -> bool:
    """Return whether the path is one of those that the folder's digest leaves out."""
    return any(path.is_relative_to(folder / name) for name in GIT_NAMES)


def require_no_git_paths(source: bytes, file: str) -> None:
    """Raise if this Python source writes out a path to any of git's files."""
    for line, path in _paths(ast.parse(source, file)):
        if names_git(path) and "://" not in path:
            raise InputError(
                f"{file}:{line}: the code uses {quoted(path)}. A digest leaves out git's files, so "
                "they could change the model unnoticed. Move what the model needs elsewhere in "
                "its folder."
            )


def _paths(tree: ast.AST) -> Iterator[tuple[int, str]]:
    """Yield the texts that are used as paths or look like one, each with its line."""
    for node in ast.walk(tree):
        parts: list[ast.expr] = []
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
            parts = [node.left, node.right]
        elif isinstance(node, ast.Call):
            called = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
            parts = node.args if called in _TAKE_PATHS else []
        elif isinstance(node, ast.Assign):
            parts = [node.value]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            parts = [node] if "/" in node.value and len(node.value.split()) == 1 else []
        for part in parts:
            if isinstance(part, ast.Constant) and isinstance(part.value, str):
                yield part.lineno, part.value
