"""The confusion matrix in the report, and what the dossier shows of it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

import certify
from certify.dossier.confusion import confusion_section
from tests.support import ACCURACY, FLOOR, given, scheme, unlimited


def assessed(data, *requirements, **target):
    exam = scheme(*requirements or [unlimited(ACCURACY)])
    return certify.assess({"data": data, "label": "y", "prediction": "p", **target}, exam)


def counted(**cells):
    """Rows from counts such as `ab=3`, for the true outcome a and the prediction b. x is none."""
    rows = [tuple(pair) for pair, count in cells.items() for _ in range(count)]
    return pd.DataFrame(rows, columns=["y", "p"]).replace("x", None)


def grid(report, field):
    found = {(c.label, c.prediction): getattr(c, field) for c in report.confusion.cells}
    classes = report.confusion.classes
    return np.array([[found.get((label, given), 0) for given in classes] for label in classes])


def shown(report):
    [section] = confusion_section(report)
    return getattr(section.blocks[0], "texts", None)


def drawn(classes, rows=3000):
    random = np.random.default_rng(0)
    truths = random.integers(classes, size=rows)
    guesses = np.where(random.random(rows) < 0.7, truths, (truths + 1) % classes)
    frame = pd.DataFrame({"y": truths, "p": guesses, "w": random.uniform(0, 3, rows)})
    return frame.assign(who=random.integers(rows // 4, size=rows))


def test_counts_weights_and_shares_equal_scikit_learns():
    data = drawn(12)
    report = assessed(data, weight="w")
    np.testing.assert_array_equal(grid(report, "n"), confusion_matrix(data.y, data.p))
    for field, normalize in (("weight", None), ("share", "true")):
        expected = confusion_matrix(data.y, data.p, sample_weight=data.w, normalize=normalize)
        np.testing.assert_allclose(grid(report, field), expected)
    headings, first, *others = shown(report)
    assert (len(headings), len(others)) == (3, 11)
    assert first[2].startswith(f"{(int(first[0]) + 1) % 12}: ")


@pytest.mark.parametrize("target", [{"unit": "who"}, {"unit": "who", "weight": "w"}])
def test_its_shares_are_the_recalls_that_a_finding_gives_with_units(target):
    data = drawn(3)
    report = assessed(data.assign(who=data.who.where(data.index > 20)), FLOOR, **target)
    recalls = [group.rate for group in report.findings[0].groups]
    np.testing.assert_allclose(np.diag(grid(report, "share")), recalls)


def test_rows_without_a_label_or_a_prediction_have_cells_of_their_own():
    report = assessed(counted(aa=30, ab=10, ax=11, bb=20, xa=12))
    assert shown(report) == [
        ["True outcome", "Predicted a", "Predicted b", "No prediction"],
        ["a", "30 (75.0%)", "10 (25.0%)", "11"],
        ["b", "0", "20 (100.0%)", "0"],
        ["Not recorded", "12", "0", "0"],
    ]


def test_what_is_published_is_the_same_whatever_the_small_cell_holds():
    reports = [assessed(counted(aa=177, ab=23, ba=missed, bb=96 - missed)) for missed in (1, 9)]
    assert [grid(report, "n")[1, 0] for report in reports] == [1, 9]
    for report in reports:
        assert shown(report)[1:] == [
            ["a", "about 180 (90%)", "about 20 (10%)"],
            ["b", "under 10", "up to about 100"],
        ]


def test_a_small_class_beside_one_other_withholds_the_whole_matrix():
    assert shown(assessed(counted(aa=177, ab=23, ba=2, bb=4))) is None


def test_there_is_none_without_true_classes_or_without_every_prediction():
    data = drawn(2, 200)
    assert assessed(data, label=None).confusion is None
    assert assessed(data, given(ACCURACY, tolerance=1), task="regression").confusion is None
    assert assessed(data, {"id": "unmeasured", "spec": "performance/auc"}).confusion is None
