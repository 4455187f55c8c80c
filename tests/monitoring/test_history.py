"""A monitor that has been called thousands of times."""

from certify.monitoring.timeline import _thinned
from tests.monitoring.logs import ARGUMENTS, CALLS, RECORDED, ROWS, STRICT, lengthen, log, state_of


def test_an_early_batch_is_still_known_after_thousands(project):
    def monitor(seed):
        project.write("batch.csv", log(ROWS, seed=seed).assign(id=range(ROWS)))
        return project.run("monitor", "target.yaml", "batch.csv", *ARGUMENTS)

    project.prepare(log(1000).assign(id=range(1000)), STRICT, **RECORDED)
    monitor(1)
    lengthen(project / "state")
    assert "already counted" in monitor(1).err
    assert "counted as rows" in monitor(2).err
    assert state_of(project)["rows"] == CALLS * ROWS


def test_a_long_curve_keeps_its_ends_and_its_one_spike():
    curve = [(row, 9 if row == 777 else row % 3) for row in range(2000)]
    kept = _thinned(curve)
    assert len(kept) <= 302
    assert {curve[0], (777, 9), curve[-1]} <= set(kept) <= set(curve)
    assert _thinned(curve[:300]) == curve[:300]
