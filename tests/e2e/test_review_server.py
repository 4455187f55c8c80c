"""The review's server: whom it answers, what it gives out, and how it ends."""

import http.client
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from threading import Event, Semaphore, current_thread, main_thread
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
from sklearn.pipeline import Pipeline

from certify.models.base import _PlainOutput
from certify.review.server import MAX_BYTES, application, listen, serving
from tests.review_site import image_audit, keep_models_here, make_audit, served, stored, table_audit
from tests.support import ERRORS, people

A, B = "Team A", "Team B"


def client(link):
    return httpx.Client(base_url=link, params={"reviewer": A}, trust_env=False, timeout=60)


def as_written(link, path, method="GET"):
    """A client library would tidy the path before sending it."""
    with closing(http.client.HTTPConnection(urlsplit(link).netloc)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read()


@pytest.fixture
def site(project, monkeypatch):
    keep_models_here(monkeypatch)
    project.said = {"reviewer": A, "row": table_audit(project)[0]["row"], "call": "right"}
    with served(project) as server, client(server.link) as project.http:
        project.link, project.port = server.link, urlsplit(server.link).port
        project.token = urlsplit(server.link).path.strip("/")
        yield project


def test_every_route_needs_the_token(site):
    routes = application(site.review).routes
    assert {"/", "/main.js", "/page.css", "/api/judge", "/dossier"} < {r.path for r in routes}
    assert len(site.token) >= 43  # 256 bits
    for route in routes:
        method = min(route.methods)
        assert as_written(site.link, f"/{site.token}{route.path}", method)[0] in (200, 400)
        for start in ("", "/", f"/{site.token[:-1]}", f"/{site.token}x", "/%C3%A9%FF"):
            status, content = as_written(site.link, start + route.path, method)
            assert (status, site.token.encode() in content) == (403, False), route.path
    assert site.http.get(site.link[:-1], follow_redirects=True).url.path == f"/{site.token}/"
    for name in ("docs", "redoc", "openapi.json"):
        assert site.http.get(name).status_code == 404


def test_other_host_names_and_origins_are_refused_even_with_the_token(site):
    ours = f"127.0.0.1:{site.port}"
    for headers in (
        {"Host": f"other.example:{site.port}"},
        {"Host": f"{ours}.other.example"},
        {"Host": f"other.example:{site.port}", "X-Forwarded-Host": ours},
        {"Host": "127.0.0.1"},
        {"Origin": "http://other.example"},
        {"Origin": f"http://127.0.0.1:{site.port + 1}"},
        {"Origin": f"https://{ours}"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
    ):
        assert site.http.get("", headers=headers).status_code == 403, headers
        assert site.http.post("api/judge", json=site.said, headers=headers).status_code == 403
    assert stored(site) == []
    followed = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert site.http.get("", headers=followed).status_code == 200
    assert site.http.get("api/state", headers=followed).status_code == 403
    tunnel = {"Host": f"localhost:{site.port}", "Origin": f"http://localhost:{site.port}"}
    assert site.http.post("api/judge", json=site.said, headers=tunnel).status_code == 200
    assert stored(site, "row") == [(site.said["row"],)]


def test_every_answer_forbids_frames_caches_and_other_hosts(site):
    for path in ("", "main.js", "api/state", "api/explained", "dossier", "nothing", "../"):
        headers = site.http.get(path).headers
        policy = dict(part.split(" ", 1) for part in headers["content-security-policy"].split("; "))
        assert policy.pop("default-src") == policy.pop("frame-ancestors") == "'none'"
        inline = {"'unsafe-inline'", "data:"} if path == "dossier" else {"'self'", "'script'"}
        assert set(policy.values()) <= {"'none'", *inline}
        assert policy.get("script-src") == (None if path == "dossier" else "'self'")
        assert headers["cache-control"] == "no-store"
        assert headers["referrer-policy"] == "no-referrer"
        assert headers["x-content-type-options"] == "nosniff"
        assert not {"set-cookie", "access-control-allow-origin"} & set(headers)


def test_bad_requests_get_words_and_store_nothing(site, capsys):
    for change, words in (
        ({"row": 10**30}, "is not in this audit"),
        ({"row": True}, 'wrong value at "row"'),
        ({"call": "rihgt"}, 'Did you mean "right"'),
        ({"reviewer": " "}, "Give your name"),
        ({"note": "a" * 2001}, "more than 2,000 characters"),
        ({"file": "a"}, '"file"'),
    ):
        answer = site.http.post("api/judge", json=site.said | change)
        assert (answer.status_code, words in answer.text) == (400, True), answer.text
    as_json = {"Content-Type": "application/json"}
    for content in (b"", b"{", b"\xff", b"[" * 10_000, b'{"\\ud800": 1}'):
        assert site.http.post("api/judge", content=content, headers=as_json).status_code == 400
    for content in (b" " * (MAX_BYTES + 1), iter([b" " * MAX_BYTES, b" "])):
        assert site.http.post("api/judge", content=content, headers=as_json).status_code == 413
    assert site.http.get("api/cases", params={"start": 10**30}).json()["cases"] == []
    assert (stored(site), capsys.readouterr().err) == ([], "")


def test_a_defect_shows_no_traceback_on_the_screen(site, monkeypatch):
    monkeypatch.setattr(site.review, "state", lambda reviewer: 1 / 0)
    answer = site.http.get("api/state")
    assert (answer.status_code, answer.headers["cache-control"]) == (500, "no-store")
    assert "Division" not in answer.text


def test_no_request_reaches_a_file_of_its_choosing(project, monkeypatch):
    keep_models_here(monkeypatch)
    linked, plain = (pick["row"] for pick in image_audit(project))
    secret = project.write("secret.jpg", "outside the audit")
    (project / f"a/heat-maps/{linked}.jpg").unlink()
    (project / f"a/heat-maps/{linked}.jpg").symlink_to(secret)
    with served(project) as server:
        start = urlsplit(server.link).path
        for path in (
            *("audit.json", f"heat-maps/{plain}.jpg", "../secret.jpg", "..%2Fsecret.jpg"),
            *("%2e%2e/audit.html", "..\\secret.jpg", str(secret), "main.js/../../audit.html"),
        ):
            assert as_written(server.link, start + path) == (404, b"Not Found."), path
        picture = f"{start}api/picture?reviewer=a&row="
        for row in ("../../secret", str(secret), "-1", "6"):
            assert as_written(server.link, picture + row)[0] == 400
        own = (project / f"a/heat-maps/{plain}.jpg").read_bytes()
        assert as_written(server.link, f"{picture}{plain}") == (200, own)
        assert as_written(server.link, f"{picture}{linked}")[1].startswith(b"\xff\xd8")  # A JPEG


@contextmanager
def command(*flags):
    arguments = [sys.executable, "-m", "certify", "review", "a", *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(arguments, **pipes) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def recorded_audit(project):
    project.prepare(people(2000).rename(columns={"y": "p"}), ERRORS)
    return make_audit(project, "--strategy", "random")


@pytest.mark.skipif(os.name != "posix", reason="it sends signals")
def test_a_kill_amid_judgements_loses_none_that_was_confirmed(project):
    recorded_audit(project)
    confirmed, counted = [], Semaphore(0)

    def keep_judging(link, name):
        with client(link) as http, suppress(httpx.TransportError):
            state = http.get("api/state", params={"reviewer": name}).json()
            while True:
                said = {"reviewer": name, "row": state["case"]["row"], "call": "right"}
                state = http.post("api/judge", json=said).raise_for_status().json()
                confirmed.append((said["row"], name))
                counted.release()

    with ThreadPoolExecutor(2) as threads, command() as (process, link):
        judging = [threads.submit(keep_judging, link, name) for name in (A, B)]
        assert all(counted.acquire(timeout=60) for _ in range(40))
        process.send_signal(signal.SIGKILL)
    assert [work.result() for work in judging] == [None, None]
    kept = stored(project, "row", "reviewer")
    assert set(confirmed) <= set(kept)
    assert len(kept) <= len(confirmed) + 2

    with command("--port", str(urlsplit(link).port)) as (process, again), client(again) as http:
        assert (urlsplit(again).port, again != link) == (urlsplit(link).port, True)
        assert http.get("api/state").json()["judged"] == len({row for row, _ in kept})
        assert http.get(link).status_code == 403
        process.terminate()
        assert process.wait(60) == 0
    assert f"{len(dict(kept))} have been judged" in (project / "a/dossier.html").read_text()


@pytest.mark.skipif(os.name != "posix", reason="it sends signals")
def test_the_command_prints_a_link_that_works_and_ends_with_a_current_dossier(project):
    row = table_audit(project)[0]["row"]
    with command("--reviewer", "Team A&B", "--seed", "3") as (process, printed):
        link, _, named = printed.partition("#")
        assert named == "reviewer=Team%20A%26B"
        sockets = psutil.Process(process.pid).net_connections()
        assert [item.laddr for item in sockets] == [("127.0.0.1", urlsplit(link).port)]
        with client(link) as http:
            said = {"reviewer": "Team A&B", "row": row, "call": "wrong reasoning"}
            assert http.post("api/judge", json=said).status_code == 200
            process.send_signal(signal.SIGINT)
            out, err = process.communicate(timeout=60)
    assert (process.returncode, out) == (0, "Dossier: a/dossier.html\n")
    assert "its audit's own seed" in err
    assert urlsplit(link).path not in err
    assert "Traceback" not in err
    assert "Team A&amp;B (1 row)" in (project / "a/dossier.html").read_text()


def test_what_cannot_start_says_why(project, monkeypatch):
    def refusal(*flags):
        result = project.run("review", "a", *flags)
        assert (result.code, result.out) == (2, "")
        return result.err

    assert "holds no audit.json" in refusal()
    assert "from 1 to 65535" in refusal("--port", 65536)
    with listen(0) as taken:
        assert "Name another with --port" in refusal("--port", taken.getsockname()[1])
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert 'pip install ".[review]"' in refusal()


def test_the_link_is_on_standard_output_even_while_the_model_answers(project, monkeypatch):
    """What a model prints is turned to standard error, and that holds for all threads."""
    keep_models_here(monkeypatch)
    table_audit(project)
    answering, printed, predict = Event(), Event(), Pipeline.predict

    def slowly(*given):
        if current_thread() is not main_thread() and isinstance(sys.stdout, _PlainOutput):
            answering.set()
            printed.wait(60)
        return predict(*given)

    def interrupt(served):
        printed.set()
        raise KeyboardInterrupt

    monkeypatch.setattr(Pipeline, "predict", slowly)
    monkeypatch.setattr(
        "certify.review.server.serving", lambda *given: answering.wait(60) and serving(*given)
    )
    monkeypatch.setattr("certify.review.server.Served.wait", interrupt)
    result = project.run("review", "a")
    assert (result.code, result.out[:17]) == (0, "http://127.0.0.1:")
