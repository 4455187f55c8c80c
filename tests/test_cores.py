"""How many cores a run uses."""

import os
from threading import Event
from unittest import mock

import joblib

from certify.cores import in_order, usable_cores


def test_cores_stay_within_a_containers_quota_and_the_users_wish(monkeypatch):
    def cores_under(quota):
        with (
            mock.patch("os.cpu_count", return_value=16),
            mock.patch("os.sched_getaffinity", return_value=range(16), create=True),
            mock.patch("os.path.exists", lambda path: path == "/sys/fs/cgroup/cpu.max"),
            mock.patch("builtins.open", mock.mock_open(read_data=quota)),
        ):
            return usable_cores()

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert usable_cores() == joblib.cpu_count() <= os.cpu_count()
    assert (cores_under("max 100000"), cores_under("250000 100000")) == (16, 3)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert cores_under("250000 100000") == 2


def test_other_items_go_on_behind_one_that_takes_long():
    last_began = Event()

    def work(item):
        if item == 9:
            last_began.set()
        return item if item else last_began.wait(20)

    assert list(in_order(work, range(10), 2, further=5)) == [True, *range(1, 10)]
