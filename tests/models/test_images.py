"""Models that read images, and torch modules on tables."""

import base64
import inspect
import io

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from PIL import Image
from torch import nn

import certify
from certify.dataset.annotations import Region, pixel_overlap
from certify.dataset.targets import locate, open_target
from certify.explain.media import MediaExplainer
from tests.media import KINDS, SHAPES, SIDE, shapes, small_cnn, trained_cnn, write_shapes
from tests.support import ACCURACY, BODY, given, people, scheme, unlimited

REASONS = {"id": "reasons", "spec": "transparency/reasoning-errors", "at_most": 0.15}
CORRUPTION = {"id": "corruption", "spec": "reliability/image-corruption", "at_most": 0.1}
ATTACK = {"id": "attack", "spec": "security/gradient-attack", "at_most": 0.1}
BOXES = {"reasoning": {"boxes": "boxes.csv"}}
TRUST = ["--trust-model-code"]


@pytest.fixture(scope="module")
def honest():
    return trained_cnn(marked=False)


@pytest.fixture
def pictured(project):
    project.data, project.boxes = write_shapes(project.folder, 100)
    project.write("boxes.csv", project.boxes)
    return project


def assess(model, data, *requirements, **settings):
    return certify.assess(
        {"model": model, "data": data, **SHAPES, **settings}, scheme(*requirements)
    )


def opened(model, data, **settings):
    return open_target(locate({"model": model, "data": data, **settings}))


def frame_of(target):
    return target.dataset.features.frame(next(target.table.batches()).cells)


def linear(weights, bias=0.0):
    """Its logit for the second class is a weighted sum of the pixels."""
    layer = nn.Linear(weights.size, 1)
    layer.weight.data = torch.tensor(weights.reshape(1, -1), dtype=torch.float32)
    layer.bias.data.fill_(bias)
    return nn.Sequential(nn.Flatten(), layer)


@pytest.mark.parametrize(("marked", "verdict"), [(True, "fail"), (False, "pass")])
def test_a_network_that_leans_on_a_corner_mark_fails_on_reasons_alone(project, marked, verdict):
    data, boxes = write_shapes(project.folder, 100, marked=marked, kinds=4)
    project.write("boxes.csv", boxes)
    accuracy, network = {**ACCURACY, "at_least": 0.9}, trained_cnn(marked, kinds=4)
    report = assess(network, data, accuracy, REASONS, classes=KINDS, **BOXES)
    assert [found.verdict for found in report.findings] == ["pass", verdict], report


def test_grad_cam_equals_the_class_activation_map_of_a_pooled_network(pictured, honest):
    """With global average pooling before one linear layer they are the same (Selvaraju et al.)."""
    target = opened(honest, pictured.data[:5], **SHAPES)
    frame = frame_of(target)
    answers = target.model.predict(frame)
    explainer = MediaExplainer(target.model, target.dataset.target, 0)
    pixels = torch.tensor(np.round(255 * shapes(100, 1)[0][:5]) / 255, dtype=torch.float32)
    leads = (honest[-1].weight[1] - honest[-1].weight[0]) * torch.tensor(2 * answers - 1).float()[
        :, None
    ]
    expected = (
        torch.einsum("nc,nchw->nhw", leads, honest[:6](pixels[:, None])).relu().detach().numpy()
    )
    for found, own in zip(explainer.explain(frame, answers, np.arange(5)), expected, strict=True):
        assert found.weights == pytest.approx(own / own.max(), abs=1e-4)
    assert explainer.layer(frame) == "5"


def test_the_overlap_is_the_intersection_over_union_of_pixels():
    heat, region = np.zeros((2, 10, 10))
    heat[:4, :5], region[2:6, :5] = 1, 1
    assert pixel_overlap(heat, region > 0) == 10 / 30
    assert pixel_overlap(0 * heat, region > 0) == pixel_overlap(heat, region > 1) == 0


def hugging_face(folder, kind):
    torch.manual_seed(0)
    names = {"id2label": {0: "level", 1: "upright"}}
    if kind == "vit":
        sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
        config = transformers.ViTConfig(
            image_size=24,
            patch_size=8,
            num_hidden_layers=2,
            initializer_range=1.0,
            **sizes,
            **names,
        )
        processor = transformers.ViTImageProcessorPil(size={"height": 24, "width": 24})
    else:
        config = transformers.ResNetConfig(
            embedding_size=4, hidden_sizes=[4, 8], depths=[1, 1], layer_type="basic", **names
        )
        processor = transformers.ConvNextImageProcessorPil(
            size={"shortest_edge": 24}, crop_pct=0.75
        )
    transformers.AutoModelForImageClassification.from_config(config).save_pretrained(folder)
    processor.save_pretrained(folder)


@pytest.mark.parametrize(
    ("kind", "layer"),
    [("vit", "vit.layers.1.layernorm_before"), ("resnet", "resnet.encoder.stages.1")],
)
def test_a_hugging_face_model_gives_transformers_own_probabilities(pictured, kind, layer):
    hugging_face(pictured / "model", kind)
    target = opened("model", pictured.data[:20], image="file")
    frame = frame_of(target)
    classify = transformers.pipeline("image-classification", "model", device="cpu")
    expected = [{r["label"]: r["score"] for r in classify(path)}["upright"] for path in frame.file]
    one_by_one = [target.model.probabilities(frame[at : at + 1])[0, 1] for at in range(20)]
    assert target.model.probabilities(frame)[:, 1] == pytest.approx(expected, abs=1e-5)
    assert one_by_one == pytest.approx(expected, abs=1e-5)
    assert MediaExplainer(target.model, target.dataset.target, 0).layer(frame) == layer


def test_boxes_follow_the_image_through_resizing_and_cropping(pictured):
    settings = {
        **SHAPES,
        "preprocess": {"channels": 1, "size": 50, "crop": 40, "mean": 0.5, "std": 0.2},
    }
    model = opened(small_cnn(), pictured.data[:2], **settings).model
    # 200 × 100 becomes 100 × 50, of which 30 to 70 and 5 to 45 are kept.
    rows, columns = np.nonzero(model.follow(Region(((80, 20, 160, 60),)).pixels((200, 100))))
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (10, 5, 39, 24)
    assert not model.follow(Region(((0, 0, 40, 100),)).pixels((200, 100))).any()


def test_masks_give_the_same_finding_as_their_boxes(pictured, honest):
    for at, box in enumerate(pictured.boxes.iloc[:, 2:].to_numpy()):
        inside = Region((tuple(box),)).pixels((SIDE, SIDE))
        Image.fromarray(inside.astype(np.uint8)).save(pictured / f"mask{at}.png")
    data = pictured.data.assign(mask=[f"mask{at}.png" for at in range(100)])
    rules = ({"masks": "mask"}, BOXES["reasoning"])
    first, second = (
        assess(honest, data, given(REASONS, min_overlap=1), reasoning=r).findings for r in rules
    )
    assert first == second
    assert 0 < first[0].cases[0].score < 1


def test_images_without_a_box_are_counted_and_not_guessed(pictured, honest):
    boxes = pictured.boxes[10:].astype(dict.fromkeys(["x_min", "y_min", "x_max", "y_max"], float))
    boxes.iloc[:20, 2:] = np.nan
    boxes.iloc[20, 4] = boxes.iloc[20, 2]
    pictured.write("boxes.csv", boxes)
    report = assess(honest, pictured.data, REASONS, **BOXES)
    counts = report.findings[0].row_counts
    assert (counts.scored, counts.not_applicable, counts.unlabelled) == (69, 0, 31)
    assert report.verdict == "inconclusive"


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda boxes: boxes.assign(x_max=boxes.x_max * 4), "scale the boxes"),
        (lambda boxes: boxes.assign(y_max=0), "wrong order"),
        (lambda boxes: boxes.assign(image_id="other"), "names none"),
        (lambda boxes: boxes.drop(columns="y_min"), "needs a column"),
    ],
)
def test_boxes_that_do_not_fit_their_images_are_refused(pictured, edit, said):
    pictured.write("boxes.csv", edit(pictured.boxes))
    with pytest.raises(certify.InputError, match=said):
        assess(small_cnn(), pictured.data, REASONS, **BOXES)


def test_16_bits_reach_the_module_whole_and_12_must_be_declared(project):
    values = np.arange(4, dtype=np.uint16).reshape(2, 2) + 4000
    Image.fromarray(values).save(project / "deep.png")
    data, settings = pd.DataFrame({"file": ["deep.png"]}), {"image": "file", "task": "regression"}
    with pytest.raises(certify.InputError, match="white: 4095"):
        opened(linear(np.ones(4)), data, preprocess={"channels": 1}, **settings)
    target = opened(linear(np.ones(4)), data, preprocess={"channels": 1, "white": 4095}, **settings)
    assert target.model.predict(frame_of(target)) == pytest.approx(values.sum() / 4095, abs=1e-6)


def test_a_photo_is_turned_as_its_exif_data_says(project):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.array([[255, 0]], dtype=np.uint8)).save(project / "turned.png", exif=exif)
    settings = {"image": "file", "task": "regression", "preprocess": {"channels": 1}}
    target = opened(linear(np.ones(2)), pd.DataFrame({"file": ["turned.png"]}), **settings)
    assert target.dataset.media.images.files["turned.png"].size == (1, 2)
    assert target.model.view(Image.open(project / "turned.png").transpose(4)).shape[:2] == (2, 1)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("absent.png", "no file"),
        ("../x.png", "no file"),
        ("", "is blank"),
        ("boxes.csv", "neither PNG"),
        ("huge.png", "at most"),
    ],
)
def test_a_file_that_is_no_usable_image_is_named(pictured, name, said):
    Image.new("1", (8000, 8000)).save(pictured / "huge.png")
    Image.new("L", (4, 4)).save(pictured.folder.parent / "x.png")
    pictured.data.loc[7, "file"] = name
    with pytest.raises(certify.InputError, match=said):
        assess(small_cnn(), pictured.data, ACCURACY)


@pytest.mark.parametrize("threshold", [None, 0.8])
def test_the_attack_flips_exactly_what_a_linear_model_leaves_within_reach(pictured, threshold):
    pixels = np.round(255 * shapes(100, 1)[0]) / 255
    weights = np.random.default_rng(0).normal(size=(SIDE, SIDE))
    bias = -np.median((pixels * weights).sum(axis=(1, 2)))
    ends = [
        ((pixels + way * np.sign(weights) * 0.5 / 255).clip(0, 1) * weights).sum(axis=(1, 2)) + bias
        for way in (-1, 1)
    ]
    edge = 0 if threshold is None else np.log(threshold / (1 - threshold))
    settings = {"favorable": "upright", "decision_threshold": threshold}
    found = assess(
        linear(weights, bias), pictured.data, given(ATTACK, budget=0.5), **settings
    ).findings[0]
    assert (found.verdict, found.estimate) == ("fail", ((ends[0] < edge) & (ends[1] > edge)).mean())
    steady = assess(linear(weights, bias + 99), pictured.data, given(ATTACK, budget=0.5))
    assert steady.verdict == "pass"


def test_corruption_fails_a_model_that_reads_brightness_and_spares_one_that_reads_contrast(project):
    rows = np.arange(60)
    for at in rows:
        image = np.full((16, 16), 100 + at // 2, dtype=np.uint8)
        image[:, :8] += 60 * np.uint8(at % 2)
        image[:, 8:] += 60 * np.uint8(1 - at % 2)
        Image.fromarray(image).save(project / f"{at}.png")
    data = pd.DataFrame({"file": [f"{at}.png" for at in rows], "y": "upright"})
    sides = np.tile(np.repeat([1.0, -1], 8), (16, 1))
    assert assess(linear(sides), data, CORRUPTION).verdict == "pass"
    found = assess(linear(np.ones((16, 16)), -256 * 144.5 / 255), data, CORRUPTION).findings[0]
    assert (found.verdict, found.highest) == ("fail", {"corruption": "brightness"})


@pytest.mark.parametrize("way", [1, -1])
def test_every_image_is_made_both_lighter_and_darker(project, way):
    for at in range(20):
        Image.new("L", (16, 16), 120 + at // 2).save(project / f"{at}.png")
    data = pd.DataFrame({"file": [f"{at}.png" for at in range(20)], "y": "upright"})
    one_sided = linear(way * np.ones((16, 16)), -way * 256 * (125 + way * 15) / 255)
    found = assess(one_sided, data, CORRUPTION).findings[0]
    assert (found.estimate, found.highest) == (1, {"corruption": "brightness"})


class Masked(nn.Module):
    """Rounding hides the gradient of one linear model, and a faint other one stands in for it."""

    def __init__(self, real, decoy):
        super().__init__()
        self.real, self.decoy = real, decoy

    def forward(self, images):
        return self.real(torch.round(255 * images) / 255) + 1e-3 * self.decoy(images)


def test_a_model_that_misleads_gradients_does_not_pass_the_attack(pictured):
    """Two levels for each pixel move the logit by up to 6.4, and random ones by about 0.25."""
    weights, decoy = np.random.default_rng(0).normal(size=(2, SIDE, SIDE))
    logits = (np.round(255 * shapes(100, 1)[0]) / 255 * weights).sum(axis=(1, 2))
    data = pictured.data[np.abs(logits - np.median(logits)) < 1.5]
    real = linear(weights, 3 - np.median(logits))
    assert assess(real, data, ATTACK).findings[0].estimate == 1
    assert assess(Masked(real, linear(decoy)), data, ATTACK).verdict == "inconclusive"


def test_the_attack_reaches_a_class_that_is_not_the_runner_up(pictured):
    """The first two logits are fixed. Two levels for each pixel raise the third by 8."""
    layer = nn.Linear(SIDE * SIDE, 3)
    layer.weight.data = torch.tensor([0.0, 0, 1])[:, None].repeat(1, SIDE * SIDE)
    layer.bias.data = torch.tensor([1.0, 0.5, -4 - SIDE * SIDE * 128 / 255])
    Image.new("L", (SIDE, SIDE), 128).save(pictured / "gray.png")
    data = pd.DataFrame({"file": ["gray.png"], "y": KINDS[0]})
    report = assess(nn.Sequential(nn.Flatten(), layer), data, ATTACK, classes=KINDS[:3])
    assert report.findings[0].estimate == 1


def save(network, path, example):
    if path.name == "script.pt":
        torch.jit.script(network).save(path)
    elif path.suffix == ".pt2":
        torch.export.save(torch.export.export(network, (example,)), path)
    else:
        torch.save(network, path)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("name", ["whole.pt", "script.pt", "exported.pt2"])
def test_torch_files_need_trust_and_decide_as_torch_does_on_a_table(project, name):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(2, 8), nn.Dropout(), nn.Tanh(), nn.Linear(8, 2)).eval()
    save(network, project / name, torch.zeros(7, 2))
    data = people(200)
    settings = {"model": name, "features": ["x", "age"], "classes": ["no", "yes"], "label": "y"}
    settings["preprocess"] = {"mean": [0, 45], "std": [1, 15]}
    assert "--trust-model-code" in project.assess(data, ACCURACY, **settings).err
    project.assess(data, ACCURACY, flags=TRUST, **settings)
    inputs = torch.tensor(np.column_stack([data.x, (data.age - 45) / 15]), dtype=torch.float32)
    expected = np.array(["no", "yes"])[network(inputs).argmax(dim=1)]
    assert project.evidence("accuracy").prediction.tolist() == expected.tolist()
    assert len(set(expected)) == 2


def test_modules_that_would_be_misread_are_refused(project):
    settings = {"features": ["x"], "classes": ["no", "yes"], "label": "y", "flags": TRUST}
    save(nn.Sequential(nn.Linear(1, 2), nn.Dropout()), project / "random.pt2", torch.zeros(4, 1))
    torch.save(nn.Sequential(nn.Linear(1, 2), nn.Softmax(1)), project / "chances.pt")
    torch.save(nn.Linear(1, 2).state_dict(), project / "weights.pt")
    torch.save(nn.Linear(1, 3), project / "wide.pt")
    for name, said in (
        ("random.pt2", "eval()"),
        ("chances.pt", "returns: probabilities"),
        ("weights.pt", "no module"),
        ("wide.pt", "gives 3 values"),
    ):
        result = project.assess(people(50), ACCURACY, model=name, **settings)
        assert (result.code, said in " ".join(result.err.split())) == (2, True), result.err


def test_an_image_run_covers_its_files_shows_them_on_request_and_is_signed(pictured, honest):
    torch.save(honest, pictured / "cnn.pt")
    requirements = map(unlimited, (given(REASONS, min_overlap=0.9), given(ATTACK, sample=5)))
    pictured.prepare(pictured.data, *requirements, model="cnn.pt", **SHAPES, **BOXES)
    command = [
        "assess",
        "target.yaml",
        "--scheme",
        "scheme.yaml",
        "--out",
        "run",
        "--overwrite",
        *TRUST,
    ]
    assert pictured.run(*command).code == 0
    assert "data:image" not in pictured.dossier
    assert pictured.run(*command, "--show-values").code == 0
    picture = next(iter(pictured.report["exhibits"].values()))["picture"]
    assert Image.open(io.BytesIO(base64.b64decode(picture))).size == (454, 224)
    assert picture in pictured.dossier
    assert str(pictured.folder) not in (pictured / "run/report.json").read_text()
    assert pictured.run("replay", "run", "--batch-size", 7, *TRUST).code == 0
    assert pictured.issue(*BODY, *TRUST).code == 0

    path = pictured / pictured.data.file[3]
    path.write_bytes(path.read_bytes() + b" ")
    result = pictured.run("replay", "run", *TRUST)
    assert (result.code, "is not the one that was assessed" in result.out) == (1, True)


def test_blank_and_sweeping_masks_count_as_unlabelled(pictured, honest):
    for name, value in (("none", 0), ("all", 255)):
        Image.new("L", (SIDE, SIDE), value).save(pictured / f"{name}.png")
    data = pictured.data[:10].assign(mask=["none.png"] * 3 + ["all.png"] * 7)
    report = assess(honest, data, REASONS, reasoning={"masks": "mask"})
    assert (report.verdict, report.findings[0].row_counts.unlabelled) == ("inconclusive", 10)
    notes = " ".join(report.findings[0].notes)
    assert "In 3 images, nothing is marked" in notes
    assert "In 7 images, the marks cover over half" in notes


def test_one_class_may_have_nothing_to_mark_on_the_targets_word(pictured, honest):
    is_level = pictured.boxes.class_name == "level"
    boxes = pictured.boxes.astype(dict.fromkeys(["x_min", "y_min", "x_max", "y_max"], float))
    boxes.iloc[is_level, 2:] = np.nan
    pictured.write("boxes.csv", boxes)
    report = assess(honest, pictured.data, REASONS, **BOXES)
    counts = report.findings[0].row_counts
    assert (counts.not_applicable, counts.unlabelled) == (is_level.sum(), 0)
    assert (
        'class "level"' in {item.id: item.reason for item in report.assumptions}["rewritten-data"]
    )


def test_the_callers_module_stays_as_it_was(pictured):
    network = small_cnn().train()
    assess(network, pictured.data[:5], ACCURACY)
    assert network.training
    assert all(parameter.requires_grad for parameter in network.parameters())


def test_a_module_that_code_builds_is_explained_like_one_in_memory(pictured, honest):
    source = inspect.getsource(small_cnn)
    weights = "torch.load(Path(__file__).with_name('weights.pt'))"
    pictured.write(
        "model/net.py",
        f"from pathlib import Path\nimport torch\nfrom torch import nn\n{source}\n"
        f"network = small_cnn()\nnetwork.load_state_dict({weights})\n",
    )
    torch.save(honest.state_dict(), pictured / "model/weights.pt")
    data, requirement = pictured.data[:10], given(REASONS, min_overlap=1)
    settings = {**SHAPES, **BOXES, "model": "model", "function": "net:network", "flags": TRUST}
    assert pictured.assess(data, requirement, **settings).code == 1
    expected = assess(honest, data, requirement, **BOXES).findings[0].cases
    assert [case["score"] for case in pictured.finding["cases"]] == [
        case.score for case in expected
    ]


def test_a_function_gets_paths_and_no_spec_that_needs_gradients(pictured):
    pictured.write(
        "code.py",
        "import numpy as np\nfrom PIL import Image\n\n"
        "def predict(rows):\n"
        "    pixels = np.array([Image.open(path) for path in rows.file], dtype=float)\n"
        "    down, across = (np.abs(np.diff(pixels, axis=a)).sum(axis=(1, 2)) for a in (1, 2))\n"
        "    return np.where(down > across, 'level', 'upright')\n",
    )
    requirements = ACCURACY, given(unlimited(CORRUPTION), sample=5), ATTACK, REASONS
    settings = {**SHAPES, **BOXES, "model": "code.py:predict", "flags": [*TRUST, "--show-values"]}
    result = pictured.assess(pictured.data, *requirements, **settings)
    assert result.code == 3, result.err
    verdicts = [found["verdict"] for found in pictured.report["findings"]]
    assert verdicts == ["pass", "reported", "inconclusive", "inconclusive"]
    assert "needs gradients" in pictured.report["findings"][3]["reasons"][0]
    assert "a file's name could sway it" in pictured.warnings


def measures(network, data, device):
    requirements = map(unlimited, (ACCURACY, REASONS, given(ATTACK, sample=20)))
    target = {"model": network, "data": data, **SHAPES, **BOXES}
    report = certify.assess(target, scheme(*requirements), device=device, show_values=True)
    return report.setup.device, [found.estimate for found in report.findings]


def test_every_tensor_is_made_on_the_given_device(pictured, honest):
    expected = measures(honest, pictured.data, "cpu")
    with torch.device("meta"):
        assert measures(honest, pictured.data, "cpu") == expected


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_cuda_gives_the_cpus_findings(pictured):
    on_cpu, on_gpu = (measures(trained_cnn(False), pictured.data, name) for name in ("cpu", "cuda"))
    assert on_gpu == ("cuda", pytest.approx(on_cpu[1], abs=0.051))
