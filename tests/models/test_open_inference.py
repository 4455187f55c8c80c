"""What the Open Inference Protocol and Triton say about a model's version, inputs and rounding."""

import html
import json

import numpy as np
import pandas as pd
import pytest

import certify
from certify.models.endpoint_metadata import as_datatype
from tests.stub_server import Reply, answer, decisions, named, serving
from tests.support import BODY, ERRORS, VARIANCE, given, people

ALLOW = ["--allow-host", "127.0.0.1"]
MODEL = "/v2/models/m"
DATA = people(300)
EXPECTED = np.where(DATA.x > -0.5, "yes", "no").tolist()


@pytest.fixture
def stub(monkeypatch):
    monkeypatch.setattr("certify.models.endpoint_client.FIRST_WAIT", 0.001)
    with serving() as server:
        yield server


@pytest.fixture
def assess(project, stub):
    def assess(*requirements, data=DATA, **target):
        usual = {"features": ["x", "age"], "classes": ["no", "yes"], "label": "y"}
        settings = {"model": f"{stub.url}{MODEL}/infer", **usual, **target}
        return project.assess(data, *requirements or [ERRORS], flags=ALLOW, **settings)

    return assess


def as_version(version):
    return lambda request: named(answer(request), model_name="m", model_version=version)


@pytest.mark.parametrize(
    ("later", "said"),
    [
        ({"model_name": "m", "model_version": "2"}, '"m" version "2"'),
        ({"model_name": "n", "model_version": "1"}, '"n" version "1"'),
        ({"model_name": "m"}, '"m".'),
        ({}, "an unnamed model"),
    ],
)
def test_a_change_of_model_stops_the_run(project, stub, assess, later, said):
    stub.behave = lambda r: named(answer(r), **later) if r.number == 2 else as_version("1")(r)
    result = assess()
    assert (result.code, len(stub.requests), (project / "run").exists()) == (2, 3, False)
    assert f'answered as "m" version "1", and then as {said}' in " ".join(result.err.split())


def test_the_version_is_recorded_shown_and_signed_and_a_replay_holds_to_it(project, stub, assess):
    stub.behave = as_version("3")
    assess()
    served = {"model_name": "m", "model_version": "3"}
    assert project.report["setup"]["model"]["served"] == served
    assert 'The server called that "m" version "3".' in html.unescape(project.dossier)
    stub.behave = as_version("4")
    for result in (project.run("replay", "run", *ALLOW), project.issue(*BODY, *ALLOW)):
        said = " ".join((result.out + result.err).split())
        assert (result.code, 'now serves "m" version "4"' in said) == (1, True)
    stub.behave = as_version("3")
    assert project.issue(*BODY, *ALLOW).code == 0
    assert 'called "m" version "3"' in " ".join(project.verify().out.split())
    claim = certify.verify("run/certificate.json", key="k.pub").claim
    assert claim.target.choices["served_model"] == served


def test_a_run_that_recorded_no_version_still_replays(project, stub, assess):
    assess()
    stub.behave = as_version("1")
    assert certify.replay("run", allow_host="127.0.0.1")


def test_the_monitor_starts_afresh_for_a_new_version_and_stops_within_a_call(project, stub, assess):
    def monitor(seed, behave):
        stub.behave = behave
        project.write("batch.csv", people(100, seed))
        flags = ["--scheme", "scheme.yaml", "--state", "s", *ALLOW]
        code = project.run("monitor", "target.yaml", "batch.csv", *flags).code
        state = json.loads((project / "s/monitor.json").read_text())
        version = (state["deployed"]["served"] or {}).get("model_version")
        return code, state["rows"], state["deployed"]["since"], version

    assess()
    assert monitor(1, answer) == (0, 100, 0, None)
    assert monitor(2, as_version("1")) == (0, 200, 0, "1")
    assert monitor(3, as_version("2")) == (0, 300, 200, "2")
    assert monitor(4, lambda r: as_version("3" if len(r.x) == 100 else "2")(r)) == (
        2,
        300,
        200,
        "2",
    )


def test_an_audit_is_of_one_version(project, stub, assess):
    from certify.auditor.pool import reopen_pool
    from certify.auditor.store import read_audit
    from certify.models.limits import model_scope
    from certify.models.options import RunOptions

    stub.behave = as_version("1")
    assess()
    flags = ["--budget", 2, "--strategy", "random", "--out", "a", *ALLOW]
    assert project.run("audit", "run", "target.yaml", *flags).code == 0
    audit, options = read_audit(project / "a").audit, RunOptions(allow_host="127.0.0.1")
    with model_scope(options.limits):
        assert reopen_pool(project / "target.yaml", audit, options).model
        stub.behave = as_version("2")
        with pytest.raises(certify.InputError, match="not the one that was audited"):
            reopen_pool(project / "target.yaml", audit, options)


def test_no_cluster_calls_an_endpoint_so_one_client_sees_every_version(stub):
    from certify.engine.cluster import ClusterExecutor

    with pytest.raises(certify.InputError, match="not an endpoint"):
        next(ClusterExecutor("", None).score(None, object(), None, None, 1))


def triton(stub, inputs, limit=None, config=True, decide=decisions):
    """Declare the inputs, and check each request's types, shapes and size as Triton does."""
    declared = [{"name": name, "datatype": kind, "shape": shape} for name, kind, shape in inputs]
    stub.documents[MODEL] = Reply(body={"name": "m", "platform": "onnx", "inputs": declared})
    if config:
        stub.documents[f"{MODEL}/config"] = Reply(body={"name": "m", "max_batch_size": limit or 0})
    stub.refusals = []

    def fault(request):
        given_inputs = {item["name"]: item for item in request.body["inputs"]}
        for name, kind, shape in inputs:
            sent = given_inputs[name]
            if sent["datatype"] != kind:
                return f"inference input data-type is '{sent['datatype']}', model expects '{kind}'"
            sizes = zip(shape, sent["shape"], strict=False)
            if len(shape) != len(sent["shape"]) or any(a not in (-1, b) for a, b in sizes):
                return f"unexpected shape for input '{name}'"
            if {type(value) for value in sent["data"]} != {TYPES[kind.rstrip("0123456789")]}:
                return f"unable to parse 'data' of '{name}'"
            if limit and sent["shape"][0] > limit:
                return f"inference request batch-size must be <= {limit} for 'm'"
        return None

    def behave(request):
        if error := fault(request):
            stub.refusals.append(error)
            return Reply(400, {"error": error})
        return answer(request, decide(request))

    stub.behave = behave


TYPES = {"FP": float, "INT": int, "UINT": int, "BOOL": bool, "BYTES": str}
X = ("x", "FP32", [-1, 1])


@pytest.mark.parametrize(
    "age",
    [("INT32", [-1, 1]), ("UINT8", [-1]), ("FP32", [-1, 1, 1]), ("BYTES", [-1, -1])],
    ids=lambda age: age[0],
)
def test_each_input_has_its_declared_type_and_shape(project, stub, assess, age):
    triton(stub, [X, ("age", *age)], limit=64)
    assert (assess().code, stub.refusals) == (0, [])
    assert project.evidence("errors").prediction.tolist() == EXPECTED
    assert max(len(request.x) for request in stub.requests) == 64
    sent = {float(age) for request in stub.requests for age in request.body["inputs"][1]["data"]}
    assert sent == set(DATA.age)


@pytest.mark.parametrize(
    ("shape", "rows"), [([-1, 2], 300), ([-1, 1, 2], 300), ([1, 2], 1), ([16, 2], 16), ([2], 1)]
)
def test_a_models_only_matrix_is_found_and_a_fixed_batch_is_filled(
    project, stub, assess, shape, rows
):
    def decide(request):
        return decisions(request._replace(x=request.x[::2]))

    triton(stub, [("input__0", "FP32", shape)], decide=decide)
    count = 300 if rows > 1 else 40
    assert (assess(data=DATA[:count]).code in (0, 3), stub.refusals) == (True, [])
    assert project.evidence("errors").prediction.tolist() == EXPECTED[:count]
    assert max(len(request.x) for request in stub.requests) == 2 * rows


def test_a_batch_that_gets_400_for_its_size_is_no_fault_of_its_rows(project, stub, assess):
    triton(stub, [X, ("age", "INT64", [-1, 1])], limit=40, config=False)
    assert assess().code == 0
    assert project.evidence("errors").prediction.tolist() == EXPECTED
    assert len(stub.refusals) == 3 * 3  # Three times each for 300, 150 and 75 rows.


def test_a_value_that_its_type_cannot_hold_is_never_cut_to_fit(project, stub, assess):
    triton(stub, [X, ("age", "UINT8", [-1, 1])])
    data = DATA.astype({"age": float})
    data.loc[[5, 17, 40], "age"] = 30.5, 256, np.nan
    assess(data=data)
    assert project.finding["failed_rows"] == [5, 17, 40]
    result = assess(data=DATA.assign(age=DATA.age + 0.5))
    assert (result.code, "model expects 'UINT8'" in " ".join(result.err.split())) == (2, True)


@pytest.mark.parametrize(
    ("values", "datatype", "expected"),
    [
        ([1.0, 0, True], "BOOL", [True, False, True]),
        ([2], "BOOL", None),
        ([True, 3], "FP16", [1.0, 3.0]),
        ([2**63 - 1], "INT64", [2**63 - 1]),
        ([-1], "UINT64", None),
        (["7"], "INT32", None),
        ([7.0, None, "a"], "BYTES", ["7", None, "a"]),
        ([1.5], "BYTES", None),
        ([True], "BYTES", None),
        ([1], "COMPLEX", None),
    ],
)
def test_values_take_another_type_only_without_loss(values, datatype, expected):
    assert json.dumps(as_datatype(values, datatype)) == json.dumps(expected)


@pytest.mark.parametrize(
    "reply",
    [Reply(403), Reply(307), Reply(200, "<html>"), Reply(body={"inputs": [{"name": "x"}]})],
    ids=["forbidden", "redirect", "no JSON", "incomplete"],
)
def test_a_server_without_usable_metadata_gets_the_datas_own_types(
    stub, assess, monkeypatch, reply
):
    monkeypatch.setenv("CERTIFY_ENDPOINT_TOKEN", "t0ken")
    stub.documents[MODEL] = reply
    assert (assess().code, stub.fetched) == (0, [(MODEL, "Bearer t0ken")])
    assert [item["datatype"] for item in stub.requests[0].body["inputs"]] == ["FP64", "INT64"]


def test_of_a_servers_traceback_the_exception_is_shown(stub, assess):
    text = 'Traceback (most recent call last):\n  File "m.py", line 1\n    f()\nKeyError: age\n'
    stub.behave = lambda request: Reply(500, text)
    assert "HTTP 500: KeyError: age" in " ".join(assess().err.split())


def in_float32(stub, scale, order, weight=1.0):
    """Each batch size adds a row's terms in another order, and so does each value of `order`."""
    shares = np.random.default_rng(0).normal(size=(2, 64))
    shares += (np.array([[weight], [1e-4]]) - shares.sum(axis=1, keepdims=True)) / 64

    def behave(request):
        inputs = np.array([item["data"] for item in request.body["inputs"]], dtype=float).T
        terms = (scale * inputs @ shares).astype(np.float32)
        mixed = np.random.default_rng([order, len(terms)]).permutation(terms, axis=1)
        return answer(request, np.cumsum(mixed, axis=1)[:, -1].tolist())

    stub.behave = behave


@pytest.mark.parametrize("scale", [1, 300_000])
def test_a_float32_server_replays_in_other_batches_and_another_model_does_not(
    project, stub, assess, scale
):
    random = np.random.default_rng(1)
    data = pd.DataFrame({"x": random.normal(size=3000), "s": random.integers(0, 2, 3000)})
    data["y"] = scale * (data.x + random.normal(0, 0.01, 3000))
    noise = {"id": "noise", "spec": "reliability/noise-sensitivity", "at_most": 0.9}
    requirements = (
        given(ERRORS, tolerance=0.02 * scale),
        given({"id": "mean", "spec": "performance/mean-error", "at_most": 0.1 * scale}, cap=scale),
        given(VARIANCE, threshold=scale**2),
        given(noise, tolerance=scale, sample=200),
    )
    in_float32(stub, scale, order=0)
    target = {"task": "regression", "classes": [], "features": ["x", "s"], "protected": ["s"]}
    assert assess(*requirements, data=data, **target).code == 0
    in_float32(stub, scale, order=1)
    assert certify.replay("run", allow_host="127.0.0.1", batch_size=700).differences == []
    in_float32(stub, scale, order=1, weight=1.001)
    assert {"errors", "mean"} <= set(certify.replay("run", allow_host="127.0.0.1").rows)


def test_rounding_that_tips_a_verdict_is_no_reproduction(project, stub, assess):
    data = pd.DataFrame({"x": np.arange(1, 1001.0), "age": 1})
    data["y"] = data.x + np.where(data.index < 2, 0.5, 0)
    # 0 errors in 1,000 rows have an upper bound of 0.30%, and 2 have one of 0.63%.
    requirement = given({**ERRORS, "at_most": 0.005}, tolerance=0.5)
    stub.behave = lambda request: answer(request, [x + 1e-6 for x in request.x])
    assert assess(requirement, data=data, task="regression", classes=[]).code == 0
    stub.behave = lambda request: answer(request, [x - 1e-6 for x in request.x])
    result = project.issue(*BODY, *ALLOW)
    assert (result.code, "the run says pass, but the replay says inc" in result.err) == (1, True)


def test_two_classes_that_tie_may_swap_between_the_two_orders(project, stub, assess):
    def behave(request):
        tie = 0.5 + (-1) ** request.number * 1e-7
        return answer(request, [tie if x == 9 else float(x > -0.5) for x in request.x])

    stub.behave = behave
    data = DATA.assign(x=[9, *DATA.x[1:]])
    assert assess(data=data, endpoint={"returns": "probabilities"}).code == 0
    assert project.evidence("errors").prediction.tolist()[1:] == EXPECTED[1:]
