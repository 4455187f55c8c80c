"""The scores that load a model again, in another process."""

import pytest

from tests.applicants import DATA
from tests.support import given

REPEATS = {"id": "r", "spec": "testability/repeatability", "at_most": 0.05}
TRUST = ["--trust-model-code"]


def assess_code(project, code, requirement, **target):
    project.write("code.py", f"import os, time\nimport numpy as np\n{code}\n")
    settings = {"model": "code.py:predict", "features": ["x"], "classes": ["no", "yes"], **target}
    return project.assess(DATA[["x", "y"]][:80], requirement, flags=TRUST, **settings).code


@pytest.mark.parametrize(
    ("salt", "code"), [("0.5", 0), ("hash('x') % 10**9 / 1e8", 1), ("os.getpid()", 1)]
)
def test_answers_that_change_with_the_process_are_not_repeatable(project, salt, code):
    source = (
        f"def predict(rows):\n    return np.where(np.sin(rows.x * 9 + {salt}) > 0, 'yes', 'no')"
    )
    assert assess_code(project, source, given(REPEATS, loads=2)) == code


def test_a_file_is_timed_in_a_copy_that_has_seen_no_row(project):
    """The model moves its own process's clock by an hour for each new row."""
    source = (
        "seen, real = set(), time.perf_counter\n"
        "time.perf_counter = lambda: real() + 3600 * len(seen)\n"
        "def predict(rows):\n    seen.update(rows.x)\n    return np.where(rows.x > 0, 'yes', 'no')"
    )
    slow = {"id": "r", "spec": "scalability/slow-calls", "at_most": 0.2}
    assert assess_code(project, source, given(slow, seconds=1000, sample=20)) == 1
    assert project.finding["estimate"] == 1
