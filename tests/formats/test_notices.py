"""Every notice that the source can raise has one wording, and the values that it needs."""

import ast
import pickle
from collections import Counter
from string import Formatter

import pytest
from pydantic import TypeAdapter, ValidationError

from certify.notices import TOPICS, WORDINGS, Notice
from certify.notices.wording import Wording
from tests.support import ROOT


def calls():
    """Each place that names a notice by a literal code, with the values that it passes."""
    for path in sorted(ROOT.glob("certify/**/*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            is_notice = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Notice"
            if is_notice and isinstance(node.args[0], ast.Constant):
                names = {keyword.arg for keyword in node.keywords}
                yield f"{path.name}:{node.lineno}", node.args[0].value, names


def test_no_two_topics_word_one_code():
    counts = Counter(code for topic in TOPICS for code in topic.WORDINGS)
    assert [code for code, count in counts.items() if count > 1] == []


def test_each_notice_in_the_source_has_a_wording_and_its_values():
    found = list(calls())
    assert len(found) > 100
    for place, code, names in found:
        assert code in WORDINGS, place
        fields = {field for _, field, _, _ in Formatter().parse(WORDINGS[code].text) if field}
        assert None in names or {field.partition("[")[0] for field in fields} <= names, place


def test_a_notice_that_lists_an_assumption_names_it():
    assert all(item.assumption for item in WORDINGS.values() if item.effect == "assumes")


def test_a_stored_notice_is_read_in_todays_words(monkeypatch):
    notices = TypeAdapter(Notice)
    stored = notices.dump_json(Notice("too-few-rows", least=1000, rows=12))
    assert stored == b'{"code":"too-few-rows","values":{"least":1000,"rows":12}}'
    monkeypatch.setitem(WORDINGS, "too-few-rows", Wording("{rows} of {least:,}", "voids"))
    notice = pickle.loads(pickle.dumps(notices.validate_json(stored)))
    assert (notice, notice.effect) == ("12 of 1,000", "voids")


@pytest.mark.parametrize(
    "stored",
    [
        {"code": "no-such-code", "values": {}},
        {"code": "too-few-rows", "values": {"least": 5}},
        {"code": "too-few-rows", "values": {"least": "five", "rows": None}},
        {"code": "too-few-rows"},
    ],
)
def test_a_damaged_notice_is_refused(stored):
    with pytest.raises(ValidationError):
        TypeAdapter(Notice).validate_python(stored)
