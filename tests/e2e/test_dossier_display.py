"""The dossier in a browser, and the summary in a terminal of another locale."""

import html
import os
import re
import subprocess
import sys

from tests.support import ERRORS, FLOOR, GAP, RATIO, VARIANCE, groups, people, pipeline

AWKWARD = [
    "<25",
    "R&D",
    "a|b",
    "=1+1",
    "Łódź",
    "女性",
    "[red]x[/red]",
    "<script>alert(1)</script>",
    "{{ 7 * 7 }}",
]


def test_users_text_stays_text_under_any_locale(project):
    data = groups(**dict.fromkeys(AWKWARD[1:], (40, 40)) | {AWKWARD[0]: (1, 40), "\x1b[2J": (1, 1)})
    project.prepare(
        data,
        RATIO,
        favorable=1,
        protected=["g"],
        name="<b>M</b>",
        conditions={"exclude_groups_under_rows": 99},
    )
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [
        sys.executable,
        "-m",
        "certify",
        "assess",
        "target.yaml",
        "--scheme",
        "scheme.yaml",
        "--out",
        "run",
    ]
    shown = subprocess.run(
        command, env=os.environ | locale, capture_output=True, check=False
    ).stdout.decode()
    for name in AWKWARD:
        assert name in shown
        assert f">{html.escape(name)} <" in project.dossier
    assert "\x1b" not in shown + project.dossier
    assert "<b>" not in project.dossier


def test_the_first_screen_has_the_verdict_the_choices_and_every_requirement(project, browser):
    data = people().replace({"Female": "Female" * 12})
    target = {"label": "y", "favorable": "yes", "protected": ["sex"], "decision_threshold": 0.35}
    project.assess(data, FLOOR, ERRORS, RATIO, GAP, VARIANCE, model=pipeline(data), **target)
    page, requests = browser.new_page(viewport={"width": 1280, "height": 720}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((project / "run/dossier.html").as_uri())
    assert len(requests) == 1
    summary = page.locator("table").first
    assert summary.locator("tbody tr").count() == 5
    assert summary.bounding_box()["y"] + summary.bounding_box()["height"] < 720
    assumed, choices = page.locator("dl").all_inner_texts()[:2]
    assert "unseen-in-training" in assumed
    assert re.search(r'sex.*"yes".*35%', choices, re.S)
    assert page.locator("figure svg[role=img]").count() == 5
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
