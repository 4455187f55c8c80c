"""A task with texts for predictions, added in this one module, is assessed like any other."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import beta

import certify
from certify.dataset.outcomes import OutcomeColumn
from certify.dataset.tasks import TASKS, Task, register_task
from certify.formats.spec import TASK_NAMES
from tests.support import ERRORS, FLOOR, reasons, scheme

ROWS = 400


class TextColumn(OutcomeColumn):
    def read(self, cells):
        indices, texts = self.column.encode(cells)
        return np.array(texts, dtype=object)[indices]


class ShortReply(Task):
    """A reply is right if it contains the reference, in any letter case."""

    name = "short-reply"
    also_fits = frozenset({"reliability/prediction-errors"})

    @classmethod
    def reader(cls, column):
        return TextColumn(column)

    def from_model(self, outputs):
        return np.array([item if isinstance(item, str) else None for item in outputs], dtype=object)

    def differ(self, first, second, tolerance):
        return self._where(first, second, lambda one, other: one != other)

    def is_wrong(self, predictions, labels, tolerance):
        return self._where(predictions, labels, lambda reply, label: label not in reply)

    def store(self, outcomes):
        return pa.array(outcomes, pa.string(), mask=self.is_missing(outcomes))

    def _where(self, first, second, holds):
        known = ~self.is_missing(first) & ~self.is_missing(second)
        pairs = zip(known, first, second, strict=True)
        return np.array([bool(both) and holds(a.casefold(), b.casefold()) for both, a, b in pairs])


@pytest.fixture(autouse=True)
def registered():
    register_task(ShortReply)
    yield
    del TASKS[ShortReply.name]
    TASK_NAMES.remove(ShortReply.name)


def reply(number):
    """Every tenth is wrong."""
    return f"No idea <b>{number}</b>" if number % 10 == 0 else f"It is TOWN-{number}."


def questions():
    numbers = np.arange(ROWS)
    return pd.DataFrame({"number": numbers, "y": [f"town-{number}." for number in numbers]})


def assess(*requirements, **settings):
    settings = {"data": questions(), "label": "y", "task": "short-reply", **settings}
    return certify.assess(scheme=scheme(*requirements), out="run", **settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"prediction": "p", "data": questions().assign(p=list(map(reply, range(ROWS))))},
        {"model": lambda frame: list(map(reply, frame.number)), "features": ["number"]},
    ],
    ids=["recorded", "function"],
)
def test_a_new_task_gets_a_finding_evidence_and_a_dossier(project, settings):
    (finding,) = assess(ERRORS, **settings).findings
    assert (finding.verdict, finding.n, finding.estimate) == ("pass", ROWS, 0.1)
    assert finding.upper == pytest.approx(beta.ppf(0.95, 41, ROWS - 40))  # Clopper-Pearson
    assert (finding.cases[1].prediction, finding.cases[1].label) == (reply(10), "town-10.")
    assert project.evidence("errors").prediction.tolist() == list(map(reply, range(ROWS)))
    assert certify.load_report("run").setup.outcomes.task == "short-reply"
    assert "10% of cases get a wrong prediction" in project.dossier.replace(".0%", "%")


@pytest.mark.real_worker
def test_texts_come_back_from_a_model_in_a_worker(project):
    project.write("code.py", "def reply(frame):\n    return [f'town-{n}.' for n in frame.number]\n")
    report = assess(ERRORS, model="code.py:reply", features=["number"], trust_model_code=True)
    assert (report.findings[0].n, report.findings[0].estimate) == (ROWS, 0)
    assert project.evidence("errors").prediction.tolist() == questions().y.tolist()


def test_the_dossier_shows_a_text_prediction_as_text(project):
    data = questions().assign(p=list(map(reply, range(ROWS))))
    assess(ERRORS, prediction="p", data=data, show_values=True)
    assert "No idea &lt;b&gt;10&lt;/b&gt;" in project.dossier


def test_a_row_without_a_text_is_not_counted_as_right(project):
    def model(frame):
        if (frame.number == 1).any():
            raise RuntimeError
        return [{2: None, 3: 7}.get(number, reply(number)) for number in frame.number]

    data = questions()
    data.loc[4, "y"] = None
    assess(ERRORS, model=model, features=["number"], data=data)
    statuses = project.evidence("errors").status.tolist()
    assert statuses[:6] == ["scored", "failed", "failed", "failed", "unlabelled", "scored"]


def test_a_spec_for_other_tasks_is_not_measured(project):
    (finding,) = assess(FLOOR, prediction="p", data=questions().assign(p="x")).findings
    assert finding.verdict != "pass"
    assert reasons(finding) == ["other-task"]


def test_a_misspelt_task_gets_a_suggestion(project):
    with pytest.raises(certify.InputError, match='Did you mean "short-reply"'):
        assess(ERRORS, prediction="p", task="short-repy")
