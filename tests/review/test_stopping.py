"""The screen's standing of a draw, against the finding that is derived from all its evidence."""

import numpy as np
import pandas as pd
import pytest

from certify.auditor import standing, store
from certify.formats.audit import JudgedAudit, Judgement
from certify.formats.base import now
from certify.review.stopping import StoppingRule
from tests.auditor.sheets import draw
from tests.steady_draws import steady_draws  # noqa: F401
from tests.support import ERRORS

WRONG = "wrong prediction"


def drawn(project, kind):
    data = pd.DataFrame({"p": np.resize(["a", "b"], 300), "x": np.arange(300) * 7919 % 10007})
    data["who"], settings = [f"u{row}" for row in data.index], {"task": "classification"}
    if kind == "replies":
        data = pd.DataFrame({"q": data.x.map("Question {}?".format), "p": data.who})
        settings = {"task": "generation", "prompt": "q"}
    elif kind == "time":
        settings |= {"time": "day", "assumptions": {"independent-rows": "Each day stands alone."}}
        data["day"] = pd.date_range("2024-01-01", periods=300).strftime("%Y-%m-%d")
    else:
        data.loc[::100, "who"], data.loc[7, "p"], settings["unit"] = None, None, "who"
    project.prepare(data, ERRORS, conditions={"min_audited": 5}, **settings)
    design = "fixed" if kind == "fixed" else "sequential"
    assert draw(project, "--design", design, "--rate", 1).code == 0
    return store.read_audit(project / "a").audit


def shown(progress):
    own = progress.finding
    words = own.reasons, set(own.notes), own.remarks, progress.assumptions
    return own.verdict, own.estimate, own.lower, own.upper, own.n, progress.next_look, words


@pytest.mark.parametrize("kind", ["fixed", "sequential", "replies", "time"])
def test_it_is_that_finding_at_every_step_and_seldom_writes_evidence(project, monkeypatch, kind):
    audit, written, derived = drawn(project, kind), [], standing._derived
    monkeypatch.setattr(standing, "_derived", lambda *given: written.append(1) or derived(*given))
    rule, whole = StoppingRule(project / "a", audit.certifying), store.read_draw(project / "a")
    last = len(audit.picks)
    steps = [
        *([(at, call)] for at, call in enumerate(["unsure", WRONG, *["right"] * 10, "unsure"])),
        [(1, None)],
        [(1, "right")],
        [(0, "right")],
        [(at, "right") for at in range(13, 150)],
        [(at, WRONG) for at in range(150, last - 1)],
        [(last - 1, WRONG)],
        [(last - 1, None)],
        [(13, None)],
    ]
    lines, verdicts, codes, needed = [], set(), set(), []
    for step in steps:
        lines = lines + [
            Judgement(
                row=audit.picks[at].row, judgement=call, undo=not call, reviewer="A", at=now()
            )
            for at, call in step
        ]
        judged = JudgedAudit(audit=audit, judgements=lines)
        written.clear()
        progress = rule.progress(judged)
        needed.append(len(written))
        assert shown(progress) == shown(whole.progress(judged))
        verdicts.add(progress.finding.verdict)
        codes |= {item.code for item in progress.finding.notices.reasons}
    assert {"pass", "inconclusive"} <= verdicts
    assert not any(needed[6:13])
    assert "too-few-audited" in codes
