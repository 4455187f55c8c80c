import hashlib
import json
import subprocess
import time
from email.utils import formatdate

import numpy as np
import pandas as pd
import pytest

import certify
from tests.stub_server import DROP, Reply, answer, decisions, serving
from tests.support import BODY, ERRORS, RATIO, people

ALLOW = ["--allow-host", "127.0.0.1"]
TOKEN = "s3cr3t/t0ken"
DATA = people(400)
EXPECTED = np.where(DATA.x > -0.5, "yes", "no").tolist()
INFER = "/v2/models/m/infer"


@pytest.fixture
def stub(monkeypatch):
    monkeypatch.setattr("certify.models.endpoint_client.FIRST_WAIT", 0.001)
    monkeypatch.setenv("CERTIFY_ENDPOINT_TOKEN", TOKEN)
    with serving() as server:
        yield server


@pytest.fixture
def assess(project, stub):
    def assess(*requirements, path="/invocations", flags=ALLOW, target=None, **endpoint):
        settings = {
            "model": stub.url + path,
            "features": ["x", "city"],
            "classes": ["no", "yes"],
            "label": "y",
            "endpoint": {"batch_rows": 100, **endpoint},
            **(target or {}),
        }
        return project.assess(DATA, *requirements or [ERRORS], flags=flags, **settings)

    return assess


def refused(project, result, said):
    assert (result.code, result.out, (project / "run").exists()) == (2, "", False)
    assert said in result.err
    assert TOKEN not in result.err


@pytest.mark.parametrize("path", ["/invocations", INFER])
def test_rows_go_in_batches_with_the_token_and_only_the_named_columns(project, stub, assess, path):
    result = assess(path=path)
    assert result.code == 0
    assert project.evidence("errors").prediction.tolist() == EXPECTED
    assert max(len(request.x) for request in stub.requests) == 100
    assert {request.headers["Authorization"] for request in stub.requests} == {f"Bearer {TOKEN}"}
    assert "ale" not in json.dumps([request.body for request in stub.requests])
    assert project.issue().code == 0
    files = [path.read_bytes() for path in (project / "run").rglob("*.*")]
    assert TOKEN.encode() not in b"".join([*files, (result.out + result.err).encode()])


@pytest.mark.parametrize("host", [None, "localhost", "127.0.0.1:1", "27.0.0.1"])
def test_nothing_is_sent_without_consent_for_that_host(project, stub, assess, host):
    result = assess(flags=["--allow-host", host] if host else [])
    refused(project, result, f"--allow-host {stub.url.removeprefix('http://')}")
    assert project.run("check", "target.yaml").code == 0
    assert not stub.requests


@pytest.mark.parametrize(
    "url", ["http://me:hunter2@{}/invocations", "http://{}/invocations?key=hunter2"]
)
def test_credentials_in_a_url_are_refused_and_not_repeated(project, stub, assess, url):
    url = url.format(stub.url.removeprefix("http://"))
    results = [assess(target={"model": url})]
    assess(flags=[])
    results.append(
        project.run(
            *("monitor", "target.yaml", "data.csv", "--scheme", "scheme.yaml", "--state", "s"),
            *("--candidate", url, *ALLOW),
        )
    )
    for result in results:
        refused(project, result, "CERTIFY_ENDPOINT_TOKEN")
        assert "hunter2" not in result.err


def test_a_token_never_travels_unencrypted_beyond_loopback(project, stub, assess, monkeypatch):
    monkeypatch.setattr("certify.formats.target_settings.Address.is_loopback", False)
    refused(project, assess(), "unencrypted")
    assert not stub.requests


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ({"features": []}, "features: [a, b]"),
        ({"classes": []}, "classes: [a, b]"),
        ({"classes": ["0", "1"], "label": None}, "not among the classes"),
        ({"task": "regression"}, "Remove classes"),
        ({"endpoint": {"token_variable": "HOME"}}, "Unknown key"),
        ({"endpoint": {"returns": "indices"}}, "is no number"),
        ({"endpoint": {"output": "other"}}, 'but not "other"'),
    ],
)
def test_a_target_that_does_not_fit_is_named(project, assess, target, said):
    refused(project, assess(target=target), said)


@pytest.mark.parametrize(
    "trouble", [DROP, "delay", *map(Reply, (429, 500, 502, 503, 400))], ids=lambda t: str(t)[:16]
)
def test_passing_trouble_changes_no_answer(project, stub, assess, trouble):
    def behave(request):
        if request.number in (2, 4, 5, 9):
            return time.sleep(1.5) if trouble == "delay" else trouble

    stub.behave = behave
    assert assess(timeout=1).code == 0
    assert project.evidence("errors").prediction.tolist() == EXPECTED


@pytest.mark.parametrize("after", [0, 3])
@pytest.mark.parametrize(
    "trouble", [DROP, *map(Reply, (429, 500, 503, 400))], ids=lambda t: str(t)[:16]
)
def test_an_outage_is_never_a_failed_model(project, stub, assess, trouble, after):
    stub.behave = lambda request: trouble if request.number >= after else None
    refused(project, assess(retries=2), "Error" if not after else "says nothing about the model")
    assert len(stub.requests) <= 16 * 3


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honored_and_its_wait_is_not_the_models_time(project, stub, assess, as_date):
    def behave(request):
        if request.number == 12:
            later = formatdate(request.at + 3, usegmt=True) if as_date else 2
            return Reply(429, headers=[("Retry-After", later)])

    stub.behave = behave
    assess({"id": "slow", "spec": "scalability/slow-calls", "with": {"seconds": 1.9, "sample": 30}})
    assert len(stub.requests[12].x) == 1
    assert stub.requests[13].at - stub.requests[12].at >= 2
    assert project.finding["estimate"] == 0


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Reply(429, headers=[("Retry-After", 86400)]), "a wait of 86,400 s"),
        (Reply(401, f"{TOKEN} has expired"), "[token] has expired"),
        (Reply(404), "Check the URL"),
        (Reply(413), "batch_rows"),
        (Reply(200, "<html>Sign in</html>"), "protocol"),
        (Reply(200, {"predictions": ["yes", "no"]}), "cannot be matched"),
        (Reply(200, {"predictions": [TOKEN]}), "not among the classes"),
        (Reply(200, " " * 20_000), "more than 10,000 bytes"),
        (Reply(200, "x", [("Content-Encoding", "gzip")]), "compresses"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_answer_ends_the_command_at_once(
    project, stub, assess, monkeypatch, reply, said
):
    monkeypatch.setattr("certify.models.endpoint_client.MAX_BYTES", 10_000)
    stub.behave = lambda request: reply
    refused(project, assess(), said)
    assert len(stub.requests) == 1


def test_a_redirect_is_not_followed(project, stub, assess):
    with serving() as other:
        stub.behave = lambda _: Reply(307, headers=[("Location", other.url + "/invocations")])
        refused(project, assess(), "redirects")
        assert not other.requests


def swapped(values):
    at = values.index("no" if values[0] == "yes" else "yes")
    values[0], values[at] = values[at], values[0]
    return values


@pytest.mark.parametrize("path", ["/invocations", INFER])
@pytest.mark.parametrize("reorder", [lambda v: v[::-1], sorted, lambda v: v[1:] + v[:1]])
def test_reordered_answers_are_never_judged(project, stub, assess, path, reorder):
    stub.behave = lambda request: answer(request, reorder(decisions(request)))
    refused(project, assess(path=path), "batch_rows: 1")


def test_one_swap_in_one_response_is_caught_and_single_rows_are_safe(project, stub, assess):
    stub.behave = lambda r: r.number == 5 and len(r.x) > 1 and answer(r, swapped(decisions(r)))
    refused(project, assess(), "batch_rows: 1")
    stub.behave = lambda request: answer(request, decisions(request)[::-1])
    assert assess(batch_rows=1).code == 0
    assert project.evidence("errors").prediction.tolist() == EXPECTED


def test_a_response_to_another_request_is_caught(project, stub, assess):
    stub.behave = lambda request: answer(stub.requests[0])
    refused(project, assess(path=INFER), "id")


@pytest.mark.parametrize("status", [400, 422, 500, None])
def test_rows_that_it_refuses_count_against_it(project, stub, assess, status):
    rows = [0, 77, 301]
    unwanted = set(DATA.x[rows].round(9))

    def behave(request):
        flags = [round(x, 9) in unwanted for x in request.x]
        if status is None:
            return answer(request, np.where(flags, None, decisions(request)).tolist())
        return any(flags) and Reply(status, "bad row")

    stub.behave = behave
    assess()
    assert project.finding["failed_rows"] == rows


def chances(request):
    return [[1 - p, p] for p in (1 / (1 + np.exp(-0.5 - np.array(request.x)))).tolist()]


def test_probabilities_decide_under_a_threshold(project, stub, assess):
    target = {"favorable": "yes", "decision_threshold": 0.8}
    expected = np.where(DATA.x + 0.5 >= np.log(4), "yes", "no").tolist()
    for behave, endpoint in (
        (lambda r: answer(r, chances(r)), {"returns": "probabilities"}),
        (lambda r: answer(r, [p for _, p in chances(r)]), {"returns": "probabilities"}),
        (lambda r: answer(r, p=chances(r)), {"output": "answer", "probabilities": "p"}),
    ):
        stub.behave = behave
        assert assess(target=target, **endpoint).code in (0, 1, 3)
        assert project.evidence("errors").prediction.tolist() == expected


def test_classes_in_the_wrong_order_are_noticed(project, stub, assess):
    stub.behave = lambda request: answer(request, p=chances(request))
    result = assess(target={"classes": ["yes", "no"]}, output="answer", probabilities="p")
    refused(project, result, "order of its probabilities")


def test_regression_on_one_matrix_replays_within_rounding(project, stub, assess):
    stub.behave = lambda request: answer(request, [2 * x for x in request.x])
    target = {"task": "regression", "classes": [], "features": ["x"], "label": "age"}
    assess({**ERRORS, "with": {"tolerance": 100}}, path=INFER, target=target, tensor="input")
    assert project.evidence("errors").prediction.tolist() == pytest.approx(2 * DATA.x)
    assert stub.requests[-1].body["inputs"][0]["shape"] == [100, 1]
    stub.behave = lambda request: answer(request, [2.000000001 * x for x in request.x])
    assert certify.replay("run", allow_host="127.0.0.1", batch_size=70)


def test_a_certificate_binds_the_responses_and_says_so(project, stub, assess, program):
    assess(ERRORS, RATIO | {"at_least": 0.5}, target={"favorable": "yes", "protected": ["sex"]})
    sent, responses = len(stub.requests), project / "run/responses.csv"
    assert pd.read_csv(responses).prediction.tolist() == EXPECTED
    assert "not the model behind it" in project.dossier
    assert project.issue().code == 0
    shown = project.verify("--model", responses, "--run", "run")
    assert (shown.code, "not its model" in shown.out) == (0, True)
    claim = json.loads(project.verify("--json").out)["claim"]
    assert (claim["basis"]["outputs"], claim["basis"]["reproduced"]) == ("endpoint responses", "no")
    assert claim["model"]["sha256"] == hashlib.sha256(responses.read_bytes()).hexdigest()
    assert "no model" in project.verify("--model", "data.csv").out
    assert len(stub.requests) == sent
    cosign = [
        *(program("cosign"), "verify-blob-attestation", "--key", "k.pub", "--insecure-ignore-tlog"),
        *("--bundle", "run/certificate.json", "--type", "urn:ml-certify:certificate:v1", responses),
    ]
    assert subprocess.run(cosign, check=False).returncode == 0


def test_a_replay_and_a_body_ask_the_endpoint_again(project, stub, assess):
    assess()
    sent = len(stub.requests)
    assert project.run("replay", "run").code == project.issue(*BODY).code == 2
    assert project.run("replay", "run", "--model", "run/responses.csv", *ALLOW).code == 2
    assert len(stub.requests) == sent
    for behave, code in ((lambda r: answer(r, ["yes"] * len(r.x)), 1), (lambda r: DROP, 2)):
        stub.behave = behave
        assert (
            project.run("replay", "run", *ALLOW).code == project.issue(*BODY, *ALLOW).code == code
        )
    stub.behave = answer
    assert project.issue(*BODY, *ALLOW).code == 0
    assert json.loads(project.verify("--json").out)["basis"]["reproduced"] == "every row"


@pytest.mark.parametrize("edit", ["responses", "caveat"])
def test_forged_responses_or_a_dropped_caveat_are_not_signed(project, assess, edit):
    assess()

    def forge(setup):
        if edit == "caveat":
            return setup["notes"].clear()
        content = project.write("run/responses.csv", "row,prediction\n0,yes\n").read_bytes()
        setup["model"]["sha256"] = hashlib.sha256(content).hexdigest()

    project.forge(forge)
    result = project.issue()
    assert (result.code, "responses" in result.err) == (1, True)


def test_endpoints_can_be_compared_monitored_and_audited(project, stub, assess):
    assess()
    scheme, urls = ["--scheme", "scheme.yaml"], [stub.url + p for p in ("/invocations", INFER)]
    stub.behave = lambda r: "inputs" in r.body and answer(r, ["no"] * len(r.x))
    for command in (
        [
            "compare",
            "target.yaml",
            *scheme,
            "--requirement",
            "errors",
            "--out",
            "c",
            "--model",
            urls[0],
            "--model",
            urls[1],
        ],
        ["monitor", "target.yaml", "data.csv", *scheme, "--state", "s"],
        ["audit", "run", "target.yaml", "--budget", 2, "--strategy", "random", "--out", "a"],
    ):
        sent = len(stub.requests)
        assert (project.run(*command).code, len(stub.requests)) == (2, sent)
        assert project.run(*command, *ALLOW).code == 0, command
    assert json.loads((project / "c/comparison.json").read_text())["winner"] == urls[0]
    assert "Leave out --attach" in assess(flags=[*ALLOW, "--attach", "a"]).err


@pytest.mark.parametrize(
    ("spelling", "code", "assumed"), [("Female", 0, False), ("female", 3, False), ("F", 0, True)]
)
def test_an_attribute_that_the_endpoint_spells_otherwise_does_not_go_unseen(
    project, stub, assess, spelling, code, assumed
):
    def with_bias(request):
        rows = request.body["dataframe_split"]["data"]
        return answer(
            request, ["yes" if x > -0.5 + (sex == spelling) / 9 else "no" for x, sex in rows]
        )

    stub.behave = with_bias
    assert assess(target={"features": ["x", "sex"], "protected": ["sex"]}).code == code
    assert ("inputs-as-in-use" in project.assumptions) == assumed
