"""What releases have promised. Additions pass; a removal, a renaming or a new duty fails.

Add to these lists with each release, and never take anything out of them.
"""

import inspect
import pkgutil

import pytest
import typer.main
import yaml

import certify
from certify import cli
from certify.auditor.results import ListedFault
from certify.formats.auditor import Auditor
from certify.formats.schemas import MODELS
from certify.formats.target import Target
from certify.scores.registry import REGISTERED
from tests.support import ERRORS, RATIO, ROOT, Rule, groups, people, pipeline, scheme, unlimited

LOADS = "device='auto' trust_model_code=False model_memory=None model_timeout=1800.0"
RUNS = f"{LOADS} allow_host=None"
MOVED = "model=None data=None train_data=None"
REPLAYS = (
    f"model=None data=None train_data=None sample=None seed=None {RUNS} batch_size=None "
    "scheduler=None"
)

# Before the star, the order counts. A parameter with no default is required.
SIGNATURES = {
    "assess": "target=None scheme='general' * out=None attach=() export=() overwrite=False "
    f"show_values=False seed=0 {RUNS} batch_size=None scheduler=None progress=None settings",
    "compare": "target=None scheme='general' * requirement models out=None method='elimination' "
    "set_aside=0.3 epsilon=None confidence=None burn_in=None monte_carlo_draws=None "
    "value_remaining=None percentile=None prior_successes=None prior_failures=None "
    f"simulations=500 show_values=False seed=0 {RUNS} progress=None settings",
    "load_report": "run *",
    "replay": f"run * {REPLAYS} progress=None ask_again=False",
    "plan": f"target=None scheme='general' * seed=0 {RUNS} batch_size=None progress=None settings",
    "diagnose": f"run * out=None {MOVED} overwrite=False seed=0 {RUNS} progress=None",
    "monitor": "target=None batches=() * state scheme=None certificate=None key=None trust=None "
    f"status=None candidate=() seed=0 {RUNS} settings",
    "load_monitor": "state *",
    "audit": "target=None * budget out auditor=None strategy=None reward=None planned=None "
    f"policy=None tolerance=None show_values=False seed=0 {RUNS} progress=None settings",
    "audit_draw": "target=None scheme='general' * out requirement=None auditor=None design=None "
    f"rate=None budget=5000 show_values=False seed=0 {RUNS} settings",
    "audit_judge": f"folder sheet=None * reviewer=None labels=None {LOADS}",
    "audit_next": f"folder * budget reward=None planned=None target=None {RUNS}",
    "audit_train": "target=None * out strategy='agent' judgements=() tolerance=None budget=50 "
    f"preset='default' state_design=None explanations=True seed=0 {RUNS} settings",
    "load_audit": "folder *",
    "pack": f"run * out {MOVED}",
    "unpack": "file * out max_size=20.0 max_files=200000 max_expansion=100.0",
    "keygen": "out * passphrase=None token=None",
    "issue": "run * key issuer out=None role='vendor' evaluator=None decided_by=None details=None "
    f"registry=None supersedes=None directory=None passphrase=None {REPLAYS} "
    "report=False renamed=False checklist=None",
    "verify": "certificate * key=None trust=None status=None model=None run=None dossier=None "
    "scheme=None at=None report=False",
    "score": "function=None * random=False",
    "Scores": "values * counted=None among=None severity=None",
    "Batch.probability": "self classes *",
    "Batch.is_favorable": "self outcomes *",
    "Batch.predict": "self inputs *",
    "Batch.column": "self name *",
    "Batch.uniform": "self purpose *",
}

LOAD_FLAGS = "--seed --device --trust-model-code? --model-memory --model-timeout"
RUN_FLAGS = f"{LOAD_FLAGS} --allow-host"
REPLAY_FLAGS = f"--model --data --train-data --sample {RUN_FLAGS} --batch-size --scheduler"

# Arguments come first, in order. "!" is required, "+" may be repeated, and "?" takes no value.
COMMANDS = {
    "demo": f"--out {LOAD_FLAGS}",
    "init": "DATA! --model --out --train-data --scheme --read --trust-model-code?",
    "check": f"FILE!+ --scheme {RUN_FLAGS} --batch-size",
    "plan": f"TARGET! --scheme! --json? {RUN_FLAGS} --batch-size",
    "checklist": "TARGET! --scheme! --out --keep",
    "list": "KIND! --json?",
    "schema": "FORMAT!",
    "assess": "TARGET! --scheme! --out! --attach+ --export+ --overwrite? --show-values? "
    f"{RUN_FLAGS} --batch-size --scheduler",
    "diagnose": f"RUN! --out! --model --data --train-data --overwrite? {RUN_FLAGS}",
    "replay": f"RUN! {REPLAY_FLAGS} --ask-again?",
    "pack": "RUN! --out! --model --data --train-data",
    "unpack": "FILE! --out! --max-size --max-files --max-expansion",
    "diff": "EARLIER! LATER! --markdown? --json?",
    "export": "SOURCE! --out!+ --key --trust --status --directory --overwrite?",
    "compare": "TARGET! --scheme! --requirement! --model!+ --out! --method --set-aside --epsilon "
    "--confidence --burn-in --monte-carlo-draws --value-remaining --percentile --prior-successes "
    f"--prior-failures --simulations --show-values? {RUN_FLAGS}",
    "monitor": f"TARGET! BATCH!+ --scheme --state! --candidate+ {RUN_FLAGS} --certificate --key "
    "--trust --status",
    "audit train": "TARGET! --out! --strategy --judgements+ --tolerance --budget --preset "
    f"--state-design --explanations? --no-explanations? {RUN_FLAGS}",
    "audit run": "TARGET! --budget! --out! --auditor --strategy --tolerance --show-values? "
    f"--reward --planned --policy {RUN_FLAGS}",
    "audit next": f"DIR! --budget! --reward --planned --target {RUN_FLAGS}",
    "audit draw": "TARGET! --scheme! --requirement --out! --auditor --rate --budget "
    f"--design --show-values? {RUN_FLAGS}",
    "audit judge": "DIR! SHEET --reviewer --labels --device --trust-model-code? --model-memory "
    "--model-timeout",
    "review": f"DIR! --target --port --reviewer {RUN_FLAGS}",
    "keygen": "--out! --token",
    "issue": "RUN! --key! --issuer! --out --role --evaluator --decided-by --details --registry "
    f"--supersedes --directory {REPLAY_FLAGS} --report? --checklist --renamed?",
    "verify": "CERTIFICATE! --key --trust --status --model --run --dossier --scheme --at --json? "
    "--report?",
    "registry list": "--registry! --json? --within",
    "registry visit": "ID! --registry! --reason --monitor --next --by",
    "registry nonconformity": "ID! --registry! --due! --reason --monitor --by",
    "registry close": "ID! --registry! --reason! --number --monitor --by",
    "registry history": "ID --registry! --json?",
    "registry suspend": "ID! --registry! --reason --alarm --by",
    "registry reinstate": "ID! --registry! --reason! --by",
    "registry withdraw": "ID! --registry! --reason! --by",
    "registry publish": "--registry! --key! --out! --valid-days --by",
    "registry add-key": "KEY! --registry! --reason! --by",
    "registry retire-key": "KEY! --registry! --reason! --compromised? --by",
    "registry extract": "ID! --registry! --out! --monitor-state?",
    "registry check": "--registry! --status",
}

FORMATS = (
    "audit changes comparison details monitor report scheme spec statement status target trust "
    "auditor-details checklist diagnosis statement-1 submission"
)


def lacking(thing, names):
    return [name for name in names.split() if not hasattr(thing, name)]


def commands(command=None, words=()):
    command = command or typer.main.get_command(cli.application())
    if not hasattr(command, "commands"):
        return {" ".join(words): command}
    found = (commands(own, (*words, name)) for name, own in command.commands.items())
    return {name: own for part in found for name, own in part.items()}


def test_the_names_and_formats_remain():
    errors = {"CertifyError", "DoesNotFit", "InputError", "InvalidCertificate", "Refused"}
    names = {name.partition(".")[0] for name in SIGNATURES}
    assert {*names, *errors, "__version__"} <= set(certify.__all__)
    assert all(issubclass(getattr(certify, name), certify.CertifyError) for name in errors)
    assert set(FORMATS.split()) <= set(MODELS)


def test_no_submodule_can_take_the_place_of_a_name():
    submodules = {item.name for item in pkgutil.iter_modules(certify.__path__)}
    assert "monitoring" in submodules
    assert submodules.isdisjoint(certify.__all__)


@pytest.mark.parametrize("name", [name for name, own in SIGNATURES.items() if "settings" in own])
def test_no_parameter_hides_a_key_of_targets(name):
    assert set(inspect.signature(getattr(certify, name)).parameters).isdisjoint(Target.model_fields)


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_call_that_worked_still_does(name):
    function = certify
    for part in name.split("."):
        function = getattr(function, part)
    signature = inspect.signature(function)
    ordered, named = (part.split() for part in SIGNATURES[name].split("*"))
    promised = dict(word.partition("=")[::2] for word in (*ordered, *named))
    assert list(signature.parameters)[: len(ordered)] == list(promised)[: len(ordered)]
    for key, default in promised.items():
        own = signature.parameters[key]
        assert not default or repr(own.default) == default, key
        assert (own.kind is own.VAR_KEYWORD) == (key == "settings")
    signature.bind(*ordered, **dict.fromkeys(list(promised)[len(ordered) :]))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_line_that_worked_still_does(name):
    parameters = commands()[name].params
    arguments = iter(item for item in parameters if item.param_type_name == "argument")
    flags = {flag: item for item in parameters for flag in (*item.opts, *item.secondary_opts)}
    required = set()
    for word in COMMANDS[name].split():
        own = flags[word.rstrip("!+?")] if word.startswith("--") else next(arguments)
        assert getattr(own, "is_flag", False) == ("?" in word), word
        assert "+" not in word or own.multiple or own.nargs == -1, word
        required |= {own.name} if "!" in word else set()
    assert {item.name for item in parameters if item.required} <= required


def test_every_flag_has_help_and_names_its_value():
    for name, command in commands().items():
        for item in command.params:
            assert item.help, (name, item.name)
            assert getattr(item, "is_flag", False) or item.metavar, (name, item.name)


@pytest.mark.parametrize("command", [["replay"], ["issue", "--key", "k.key", "--issuer", "Issuer"]])
def test_whatever_replays_heeds_the_batch_size(project, command):
    result = project.run(*command, "run", "--batch-size", 0)
    assert (result.code, "The batch size is 0" in result.err) == (2, True)


def test_results_keep_their_attributes():
    stored = ROOT / "tests/stored/format-1"
    report = certify.load_report(stored / "run")
    assert not lacking(report, "format verdict rows warnings findings setup evidence")
    assert not lacking(
        report.findings[0], "requirement spec verdict estimate lower upper n rows_needed groups"
    )
    verified = certify.verify(
        stored / "run/certificate.json", trust=stored / "trust.json", at="2026-12-25"
    )
    assert not lacking(verified, "claim fingerprint checked not_checked on status_list")
    assert not lacking(
        certify.replay(stored / "run"),
        "reproduced differences rows compared skipped tolerance on_threshold sample replies",
    )
    compared = certify.compare(
        stored / "target.yaml",
        requirement="wrong-predictions",
        models=[stored / "model.onnx", stored / "rival.onnx"],
    )
    assert not lacking(compared, "winner cautions arms")
    assert not lacking(compared.arms[0], "model draws")


def test_audits_monitors_and_auditors_keep_their_attributes():
    stored = ROOT / "tests/stored/format-1"
    for folder in ("audit", "drawn"):
        audit = certify.load_audit(stored / folder)
        assert not lacking(audit, "picks warnings folder sheet judgements errors faults")
        assert not lacking(audit, "verdict findings finished")
        assert not lacking(audit.judgements[0], "row judgement label note reviewer at")
    assert not lacking(ListedFault, "description size judged errors")
    state = certify.load_monitor(stored / "monitoring")
    assert not lacking(state, "rows alarms doubts drift unwatched recommendations batches")
    assert {"judged", "patterns", "trial"} <= set(Auditor.model_fields)


def test_plans_diagnoses_and_submissions_keep_their_attributes(project):
    rates = {"rates": {"ratio": 0.5}, "groups": {"sex": 2}}
    plan = certify.plan(rates, scheme(RATIO))
    assert not lacking(plan, "rows_needed units_needed requirements proportional oversampled notes")
    assert not lacking(
        plan.requirements[0], "requirement rows_needed units_needed reasons chance_met status"
    )
    assert not lacking(plan.proportional, "rows_needed units_needed groups")
    assert not lacking(plan.proportional.groups[0], "share rows_needed weight")
    project.assess(groups(a=(20, 40)), ERRORS, label="y")
    diagnosis = certify.diagnose("run")
    assert not lacking(diagnosis, "findings thresholds sweep no_sweep")
    with pytest.raises(TypeError, match="no verdict"):
        bool(diagnosis)
    with pytest.raises(certify.InputError, match="must be a folder"):
        certify.diagnose(certify.load_report("run"))
    assert not lacking(certify.pack("run", out="run.zip"), "files libraries")
    assert not lacking(certify.unpack("run.zip", out="body"), "run target scheme lacks consents")


@pytest.mark.parametrize(
    ("limit", "verdict"),
    [(0.9, "pass"), (0.5, "inconclusive"), (0.1, "fail"), (None, "reported")],
)
def test_a_report_is_true_only_for_a_pass(limit, verdict):
    errors = unlimited(ERRORS) if limit is None else {**ERRORS, "at_most": limit}
    data = groups(a=(100, 200)).assign(y=[0, 1] * 100)
    report = certify.assess(scheme=scheme(errors), data=data, prediction="p", label="y")
    assert (report.verdict, bool(report)) == (verdict, verdict == "pass")


def test_a_comparison_is_true_only_with_a_winner():
    data = people(600).assign(y=lambda rows: (rows.x > 0) * 1)
    right = Rule(["x"], lambda rows: (rows.x > 0) * 1, [0, 1])
    wrong = Rule(["x"], lambda rows: (rows.x < 0) * 1, [0, 1])
    for rows, winner in ((600, "right"), (6, None)):
        compared = certify.compare(
            {"data": data[:rows], "label": "y"},
            scheme(ERRORS),
            requirement="errors",
            models={"right": right, "wrong": wrong},
        )
        assert (compared.winner, bool(compared)) == (winner, winner is not None)


def test_a_batch_keeps_its_attributes(project, monkeypatch):
    monkeypatch.setattr("certify.scores.registry.REGISTERED", dict(REGISTERED))
    missing = []

    @certify.score
    def looks_at_a_batch(batch):
        missing.append(lacking(batch, "size classes is_regression predictions labels inputs"))
        return certify.Scores([False] * batch.size)

    spec = yaml.safe_load((ROOT / "tests/stored/format-1/own-spec.yaml").read_text())
    project.write("spec.yaml", {**spec, "score": "looks_at_a_batch", "parameters": {}})
    own = scheme({"id": "own", "spec": spec["id"]}, specs=["spec.yaml"])
    certify.assess(scheme=own, model=pipeline(people()), data=people(50), label="y")
    assert missing == [[]]


@pytest.mark.parametrize("name", ["testability/repeatability", "usability/imperfect-inputs"])
def test_a_users_spec_on_a_shipped_score_needs_no_parameter_that_came_later(project, name):
    spec = yaml.safe_load((ROOT / f"properties/{name}.yaml").read_text())
    own = {"id": f"{spec['property']}/house-rule", "title": "House rule", "method": "Our own."}
    parameters = {"sample": {**spec["parameters"]["sample"], "default": 10}}
    project.write("spec.yaml", {**spec, **own, "parameters": parameters})
    asked = scheme({"id": "own", "spec": own["id"]}, specs=["spec.yaml"])
    report = certify.assess(scheme=asked, model=pipeline(people()), data=people(50), label="y")
    assert (report.findings[0].n, report.findings[0].estimate) == (10, 0)
