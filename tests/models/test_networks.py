"""Heads with one output, half precision, limits on tokens, image backends and CUDA's settings."""

import copy
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from torch import nn

import certify
from certify.dataset.targets import locate, open_target
from certify.explain.media import MediaExplainer
from certify.formats.target import Target
from certify.models.neural.loading import from_file, from_folder, from_module
from certify.models.neural.network import place
from tests.media import SHAPES, reviews, small_cnn, tiny_bert, write_shapes
from tests.support import ACCURACY, given, people, scheme, unlimited

TEXTS = reviews(12)[["text"]]
SMALL = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1}
REASONS = {"id": "reasons", "spec": "transparency/reasoning-errors"}
ATTACK = given({"id": "attack", "spec": "security/gradient-attack"}, sample=4)
SIGMOID, AMOUNT = "multi_label_classification", "regression"
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def target(**settings):
    return Target(name="m", data="d", model="m", **settings)


def one_output(folder, kind=None, name="LABEL_0", **settings):
    tiny_bert(folder, id2label={0: name}, problem_type=kind)
    return from_folder(folder, target(text="text", **settings), "cpu")


def pipeline_scores(folder, function):
    classify = transformers.pipeline("text-classification", str(folder), device="cpu")
    return np.array([classify(text, function_to_apply=function)[0]["score"] for text in TEXTS.text])


@pytest.mark.parametrize(
    ("kind", "name", "settings", "classes"),
    [
        (SIGMOID, "LABEL_0", {}, ["0", "1"]),
        (None, "LABEL_0", {"favorable": ["1"]}, ["0", "1"]),
        (None, "LABEL_0", {"classes": ["good", "bad"]}, ["good", "bad"]),
        (SIGMOID, "BAD", {"classes": ["bad", "good"]}, ["good", "bad"]),
        (AMOUNT, "LABEL_0", {"returns": "logits"}, ["0", "1"]),
    ],
)
def test_one_logit_gives_the_sigmoid_as_transformers_does(tmp_path, kind, name, settings, classes):
    model = one_output(tmp_path, kind, name, **settings)
    expected = pipeline_scores(tmp_path, "sigmoid")
    assert model.signature.classes == classes
    assert model.probabilities(TEXTS) == pytest.approx(np.c_[1 - expected, expected], abs=1e-5)
    assert model.predict(TEXTS).tolist() == (expected > 0.5).tolist()


@pytest.mark.parametrize(("kind", "settings"), [(AMOUNT, {}), (None, {"task": "regression"})])
def test_one_amount_is_given_as_it_is(tmp_path, kind, settings):
    model = one_output(tmp_path, kind, **settings)
    assert model.signature.task == "regression"
    assert model.predict(TEXTS) == pytest.approx(pipeline_scores(tmp_path, "none"), abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "settings", "said"),
    [
        (None, {}, "If that is a logit.*task: regression"),
        (AMOUNT, {"classes": ["good", "bad"]}, "returns: logits"),
        (SIGMOID, {"classes": ["a", "b", "c"]}, "the model has 2"),
    ],
)
def test_one_output_is_never_guessed_at(tmp_path, kind, settings, said):
    with pytest.raises(certify.InputError, match=said):
        one_output(tmp_path, kind, **settings)


def test_labels_of_0_and_1_show_that_one_output_is_a_logit(project):
    tiny_bert(project / "bert", id2label={0: "LABEL_0"})
    decided = (pipeline_scores(project / "bert", "sigmoid") > 0.5).astype(int)
    project.assess(TEXTS.assign(y=[0, 1] * 6), ACCURACY, model="bert", text="text", label="y")
    assert project.evidence("accuracy").prediction.astype(int).tolist() == decided.tolist()
    assert project.run("replay", "run").code == 0


def test_the_words_of_one_logit_count_for_one_class_as_they_do_against_the_other(tmp_path):
    model, frame = one_output(tmp_path, SIGMOID), pd.DataFrame({"text": ["she was great"] * 2})
    explainer = MediaExplainer(model, target(text="text"), 0)
    against, towards = explainer.explain(frame, np.array([0.0, 1.0]), np.zeros(2, dtype=int))
    ends = model.probabilities(pd.DataFrame({"text": ["[MASK] [MASK] [MASK]", "she was great"]}))
    assert towards.weights.sum() == pytest.approx(ends[1, 1] - ends[0, 1], abs=1e-5)
    assert against.weights == pytest.approx(-towards.weights, abs=1e-9)
    assert towards.weights.any()


def resnet(folder, outputs):
    """With two outputs, the first is 0. So they mean what the second means alone."""
    torch.manual_seed(0)
    sizes = {"embedding_size": 4, "hidden_sizes": [8], "depths": [1], "layer_type": "basic"}
    config = transformers.ResNetConfig(num_labels=outputs, **sizes)
    module = transformers.ResNetForImageClassification(config)
    for item in module.parameters():
        item.data = torch.randn(item.shape, generator=torch.Generator().manual_seed(1))
    head = module.classifier[1]
    head.weight.data.zero_()[-1], head.bias.data[:] = torch.linspace(-0.01, 0.01, 8), 0
    module.save_pretrained(folder)
    transformers.ViTImageProcessorPil(size={"height": 24, "width": 24}).save_pretrained(folder)
    return {"model": str(folder), "image": "file", "label": "y", "classes": SHAPES["classes"]}


def test_an_image_model_with_one_logit_equals_its_twin_with_two(project):
    data, _ = write_shapes(project.folder, 6)
    frame, found = pd.DataFrame({"file": [str(project / name) for name in data.file]}), []
    for outputs in (1, 2):
        opened = open_target(locate({"data": data, **resnet(project / f"m{outputs}", outputs)}))
        explainer = MediaExplainer(opened.model, opened.dataset.target, 0)
        maps = explainer.explain(frame, np.arange(6.0) % 2, np.arange(6))
        found.append((opened.model.probabilities(frame), np.array([one.weights for one in maps])))
    for one, two in zip(*found, strict=True):
        assert one.std() > 0
        assert one == pytest.approx(two, abs=1e-5)


def test_images_are_prepared_by_pillow_even_where_torchvision_is_installed(project, monkeypatch):
    from transformers.models.auto import image_processing_auto as auto

    load, asked = auto._load_class_with_fallback, []
    monkeypatch.setattr(auto, "is_torchvision_available", lambda: True)
    monkeypatch.setattr(
        auto, "_load_class_with_fallback", lambda *given: asked.append(given[1]) or load(*given)
    )
    data, _ = write_shapes(project.folder, 6)
    project.assess(data, unlimited(ACCURACY), **resnet(project / "m", 2))
    assert set(asked) == {"pil"}
    assert project.report["setup"]["software"]["image-backend"] == "pil"
    assert project.run("replay", "run").code == 0


@pytest.mark.parametrize(
    ("kind", "settings", "stated", "usable"),
    [
        ("roberta", {"max_position_embeddings": 514}, None, 512),
        ("roberta", {"max_position_embeddings": 514}, 514, 512),
        ("roberta", {"pad_token_id": 0}, None, 19),
        ("roberta", {}, 10, 10),
        ("xlm-roberta", {}, None, 18),
        ("mpnet", {}, None, 18),
        ("bert", {}, 512, 20),
        ("gpt2", {}, 1024, 20),
        ("deberta-v2", {"position_biased_input": False, "pooler_hidden_size": 8}, 30, 30),
    ],
)
def test_a_long_text_is_cut_to_the_positions_that_exist(tmp_path, kind, settings, stated, usable):
    vocabulary = {w: at for at, w in enumerate(["[PAD]", "_", "[UNK]", "[CLS]", "[SEP]", "film"])}
    limit = {"model_max_length": stated} if stated else {}
    transformers.BertTokenizer(vocab=vocabulary, **limit).save_pretrained(tmp_path)
    settings = {"vocab_size": 8, "max_position_embeddings": 20, **SMALL, **settings}
    config = transformers.AutoConfig.for_model(kind, **settings)
    transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(tmp_path)
    model = from_folder(tmp_path, target(text="text"), "cpu")
    frame = pd.DataFrame({"text": ["film " * 600]})
    assert model.probabilities(frame).sum() == pytest.approx(1)
    assert model.inspect(frame)[0].values["tokens"] == usable


class Casting(nn.Module):
    """Its code names the half precision, so converting the weights would not be enough."""

    def __init__(self):
        super().__init__()
        self.inner = nn.Linear(2, 2).bfloat16()

    def forward(self, inputs):
        return self.inner(inputs.to(torch.bfloat16)).float()


class Autocasting(nn.Linear):
    def forward(self, inputs):
        with torch.autocast("cpu", torch.bfloat16):
            return super().forward(inputs)


@pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore:.*LeafSpec")
@pytest.mark.parametrize("form", ["bfloat16", "float16", "casts", "autocast", "script", "export"])
def test_half_precision_gives_the_arithmetic_of_its_weights(tmp_path, form):
    torch.manual_seed(0)
    made = {"bfloat16": nn.Linear(2, 2).bfloat16(), "float16": nn.Linear(2, 2).half()}
    module = {**made, "autocast": Autocasting(2, 2)}.get(form) or Casting()
    weight, bias = (item.detach().double().numpy() for item in module.parameters())
    before, settings = next(module.parameters()).dtype, target(classes=["no", "yes"])
    frame, path = people(50)[["x", "age"]] / [1, 100], tmp_path / "m.pt2"
    if form == "script":
        torch.jit.script(module).save(path)
        model = from_file("torchscript", path, path.read_bytes(), settings, "cpu")
    elif form == "export":
        torch.export.save(torch.export.export(module, (torch.zeros(4, 2),)), path)
        model = from_file("torch export", path, path.read_bytes(), settings, "cpu")
    else:
        model = from_module(module, settings, "cpu")
    odds = np.exp(frame.to_numpy() @ weight.T + bias)
    assert model.probabilities(frame) == pytest.approx(odds / odds.sum(1, keepdims=True), abs=1e-6)
    assert next(module.parameters()).dtype == before


def test_a_function_may_return_bfloat16():
    def predict(frame):
        return torch.tensor(frame.x.to_numpy() > -0.5, dtype=torch.bfloat16)

    data = people(100)
    settings = {"classes": ["no", "yes"], "features": ["x"], "returns": "probabilities"}
    report = certify.assess(
        {"model": predict, "data": data, "label": "y", **settings}, scheme(ACCURACY)
    )
    assert report.findings[0].estimate == pytest.approx(
        ((data.x > -0.5) == (data.y == "yes")).mean()
    )


def image_findings(project, module, device="cpu"):
    data, boxes = write_shapes(project.folder, 12)
    settings = {"data": data, **SHAPES, "reasoning": {"boxes": project.write("b.csv", boxes).name}}
    requirements = scheme(unlimited(ACCURACY), REASONS, ATTACK)
    report = certify.assess({"model": module, **settings}, requirements, device=device)
    assert all(found.n and not found.row_counts.failed for found in report.findings)
    return [(found.estimate, found.cases) for found in report.findings]


def test_a_bfloat16_module_is_explained_and_attacked_like_its_float32_twin(project):
    module = small_cnn().bfloat16()
    assert image_findings(project, module) == image_findings(project, copy.deepcopy(module).float())


def test_cuda_is_made_deterministic_and_keeps_single_precision(monkeypatch):
    cudnn = SimpleNamespace(deterministic=False, benchmark=True, allow_tf32=True)
    matmul = SimpleNamespace(allow_tf32=True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends, "cudnn", cudnn)
    monkeypatch.setattr(torch.backends.cuda, "matmul", matmul)
    assert place(nn.Identity(), "auto") == "cuda"
    assert (cudnn.deterministic, cudnn.fp32_precision) == (True, "ieee")
    assert not any([cudnn.benchmark, cudnn.allow_tf32, matmul.allow_tf32])


@pytest.mark.parametrize("requirement", [REASONS, ATTACK], ids=["grad-cam", "attack"])
def test_an_assert_while_taking_gradients_ends_the_run(project, requirement):
    def fail(*_):
        if torch.is_grad_enabled():
            raise RuntimeError("CUDA error: device-side assert triggered")

    module, (data, boxes) = small_cnn(), write_shapes(project.folder, 12)
    module.register_forward_pre_hook(fail)
    settings = {"data": data, **SHAPES, "reasoning": {"boxes": project.write("b.csv", boxes).name}}
    with pytest.raises(certify.InputError, match="no row is blamed"):
        certify.assess({"model": module, **settings}, scheme(requirement))


@pytest.mark.gpu
@needs_cuda
def test_findings_on_cuda_repeat_exactly(project):
    first, second = (image_findings(project, small_cnn(), "cuda") for _ in range(2))
    assert first == second


LOOKUP = """
import torch

class Lookup(torch.nn.Embedding):
    def forward(self, inputs):
        return super().forward(inputs[:, 0].long())

network = Lookup(100, 2)
"""


@pytest.mark.gpu
@needs_cuda
def test_a_real_device_side_assert_gives_no_run(project):
    data = people(100)
    data.loc[60, "age"] = 999
    project.write("lookup.py", LOOKUP)
    settings = {"model": "lookup.py:network", "features": ["age"], "classes": ["no", "yes"]}
    flags = ["--trust-model-code", "--device", "cuda"]
    result = project.assess(data, ACCURACY, label="y", returns="logits", flags=flags, **settings)
    assert (result.code, "no row is blamed" in result.err) == (2, True)
    assert not (project / "run").exists()
