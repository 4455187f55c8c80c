"""Language models go through the same engine as any other."""

import pandas as pd
import pytest
from scipy.stats import beta

import certify
from tests.support import ERRORS, scheme

SUMS = pd.DataFrame({"q": [f"What is {n} plus 7?" for n in range(200)], "a": range(7, 207)})
CODE = """
def reply(messages):
    n = int(messages[-1]["content"].split()[2])
    return f"{n} + 7 makes {n + 7 + (n % 10 == 0)}."
"""


@pytest.mark.parametrize(
    "kind", ["recorded", "function", pytest.param("file", marks=pytest.mark.real_worker)]
)
def test_every_tenth_sum_is_wrong(project, kind):
    names = {}
    exec(CODE, names)
    project.write("code.py", CODE)
    settings = {
        "recorded": {"prediction": "r"},
        "function": {"model": names["reply"]},
        "file": {"model": "code.py:reply", "trust_model_code": True},
    }[kind]
    data = SUMS.assign(r=[names["reply"]([{"content": text}]) for text in SUMS.q])
    settings |= {"task": "generation", "prompt": "q", "label": "a", "match": "number"}
    (finding,) = certify.assess(scheme=scheme(ERRORS), data=data, out="run", **settings).findings
    assert (finding.verdict, finding.n, finding.estimate) == ("pass", 200, 0.1)
    assert finding.upper == pytest.approx(beta.ppf(0.95, 21, 180))


@pytest.mark.parametrize(
    ("ending", "named", "is_assumed"),
    [("length", "end", False), ("length", None, True), (None, "end", True)],
)
def test_withholding_why_replies_ended_passes_only_on_an_assumption(ending, named, is_assumed):
    """Every reply has the right number, but half of them were cut off."""
    data = SUMS.assign(r=SUMS.a.astype(str), end=["stop", ending] * 100)
    settings = {"task": "generation", "prompt": "q", "label": "a", "match": "number"}
    report = certify.assess(
        scheme=scheme(ERRORS), data=data, prediction="r", finish_reason=named, **settings
    )
    assert report.verdict == ("pass" if is_assumed else "fail")
    assert ("replies-are-complete" in [item.id for item in report.assumptions]) == is_assumed


def errors(replies, data, is_recorded, **settings):
    """The share of wrong answers of a model that gives each prompt its reply."""
    known = dict(zip(data.q, replies, strict=True))
    model = {"model": lambda messages: known[messages[-1]["content"].split("\nA. ")[0]]}
    settings |= {"prediction": "r"} if is_recorded else model
    settings |= {"task": "generation", "prompt": "q", "label": "a", "data": data.assign(r=replies)}
    return certify.assess(scheme=scheme(ERRORS), **settings).findings[0].estimate


@pytest.mark.parametrize("is_recorded", [False, True])
@pytest.mark.parametrize("match", ["contains", "number", "choice"])
def test_a_copy_of_the_prompt_is_no_answer(match, is_recorded):
    """Each prompt holds its answer. Only every fourth reply gives it, after the copy."""
    numbers = [str(n) for n in range(100, 140)]
    data = pd.DataFrame({"q": [f"Name the room. We meet, at noon, in {n}." for n in numbers]})
    data = data.assign(a=numbers, other="the hall")
    forms = ["{q}\n{a}", "{q}", "user\n{q}\nassistant\nBanana.", "{spaced} {spaced}"]
    replies = [
        forms[at % 4].format(q=row.q, a=row.a, spaced=row.q.replace(",", " ,"))
        for at, row in enumerate(data.itertuples())
    ]
    choices = {"choices": ["own", "other"]} if match == "choice" else {}
    assert errors(replies, data.assign(own=numbers), is_recorded, match=match, **choices) == 0.75


@pytest.mark.parametrize("match", ["contains", "exact"])
def test_a_prompt_that_needs_no_correction_is_its_own_answer(match):
    texts = [f"We meet at noon in room {n}." for n in range(40)]
    assert errors(texts, pd.DataFrame({"q": texts, "a": texts}), False, match=match) == 0
