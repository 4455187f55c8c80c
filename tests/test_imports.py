"""What the tests may import. The package's own layers are checked by `lint-imports`."""

import ast

from tests.support import ROOT


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module or ''}.{alias.name}" for alias in node.names)


def test_no_test_imports_a_benchmark_or_another_test_module():
    paths = list((ROOT / "tests").rglob("*.py"))
    test_modules = {path.stem for path in paths if path.stem.startswith("test_")}
    assert "test_imports" in test_modules
    forbidden = [
        f"{path.relative_to(ROOT)}: {name}"
        for path in paths
        for name in imported_names(path)
        if name.split(".")[0] == "benchmarks" or test_modules.intersection(name.split("."))
    ]
    assert forbidden == []
