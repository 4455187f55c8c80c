"""The monitor's timeline, as a browser shows it."""

from tests.e2e.display import PHONE, display_faults
from tests.monitoring.logs import ARGUMENTS, RECORDED, STRICT, log
from tests.support import FLOOR, GAP, RATIO


def test_an_alarm_comes_first_and_no_figure_is_cut_off(project, browser):
    project.prepare(log(100), FLOOR, GAP, RATIO, STRICT, **RECORDED)
    batches = [
        project.write(f"decisions_of_the_northern_branch_week_{n}.csv", log(4000, errors, n))
        for n, errors in enumerate((0.05, 0.05, 0.25))
    ]
    assert project.run("monitor", "target.yaml", *batches, *ARGUMENTS).code == 1
    path = project / "state/timeline.html"
    assert display_faults(browser, path) == []
    page = browser.new_page(viewport=PHONE)
    page.goto(path.as_uri())
    box = page.get_by_text("An alarm stays up").bounding_box()
    assert box["y"] + box["height"] < PHONE["height"]
    assert "Error rate" in page.locator("tbody tr").first.inner_text()
    page.close()
