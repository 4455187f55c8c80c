"""A Hugging Face folder runs no code and fetches nothing, whatever its settings say."""

import json
import shutil
import socket

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
import transformers
from transformers.integrations import hub_kernels

from certify.errors import InputError
from certify.formats.target import Target
from certify.models.libraries import version_notices
from certify.models.loading import load_model
from tests.media import reviews, tiny_bert
from tests.support import ACCURACY

TARGET = Target(name="m", data="d", model="m", text="text")
KERNEL = "nobody/kernel"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    tiny_bert(folder := tmp_path_factory.mktemp("bert"))
    return folder


@pytest.fixture(autouse=True)
def fetched(monkeypatch):
    """Each kernel, host or address that was asked for. None is ever reached."""
    asked = []

    def refuse(*arguments, **options):
        asked.append(arguments)
        raise OSError("this test has no network")

    monkeypatch.setenv("USE_HUB_KERNELS", "YES")
    for name in ("get_kernel", "get_kernel_hub"):
        monkeypatch.setattr(hub_kernels, name, refuse, raising=False)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    return asked


@pytest.fixture
def edited(original, tmp_path):
    def edit(settings, file="config.json"):
        folder = shutil.copytree(original, tmp_path / "bert")
        before = json.loads((folder / file).read_text()) if (folder / file).exists() else {}
        (folder / file).write_text(json.dumps(before | settings))
        return folder

    return edit


def load(folder, trust=False):
    return load_model(folder, TARGET, trust_code=trust, device="cpu")


@pytest.mark.parametrize(
    "settings",
    [
        {"attn_implementation": KERNEL},
        {"_attn_implementation": KERNEL},
        {"_attn_implementation_internal": f"paged|{KERNEL}@main:forward"},
        {"attn_implementation": {"": KERNEL}},
        {"text_config": {"attn_implementation": KERNEL}},
        {"per_layer_config": {"0": {"_attn_implementation_internal": KERNEL}}},
        {"experts_implementation": KERNEL},
        {"quantization_config": {"quant_method": "mxfp4"}},
        {"text_config": {"quantization_config": {"quant_method": "eetq"}}},
        {"configuration_files": ["config.5.0.0.json"]},
        {"backbone": "nobody/backbone"},
        {"architecture": "hf-hub:nobody/network"},
        {"transformers_weights": "adapter_model.bin"},
        {"transformers_weights": "../model.safetensors"},
    ],
    ids=str,
)
def test_a_setting_that_names_code_or_weights_elsewhere_is_refused(edited, fetched, settings):
    folder = edited(settings)
    for trust in (False, True):
        with pytest.raises(InputError, match=r"config\.json: .* digest does not cover"):
            load(folder, trust)
    assert fetched == []


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        ("adapter_config.json", {"base_model_name_or_path": "nobody/base"}),
        ("model.safetensors.index.json", {"weight_map": {"classifier.bias": "weights.bin"}}),
        ("model.safetensors.index.json", {"weight_map": {"classifier.bias": "../a.safetensors"}}),
        ("tokenizer_config.json", {"vocab_file": "../vocab.txt"}),
        ("special_tokens_map.json", {"vocab": "../vocab.txt"}),
        ("tokenizer_config.json", {"init_inputs": ["../vocab.txt"]}),
        ("tokenizer_config.json", {"fast_tokenizer_files": ["../tokenizer.4.0.json"]}),
    ],
)
def test_so_is_one_in_another_file(edited, fetched, tmp_path, file, settings):
    folder = edited(settings, file)
    for path in (folder / "weights.bin", tmp_path / "a.safetensors", tmp_path / "vocab.txt"):
        path.write_text("a")
    with pytest.raises(InputError, match=f"{file}: .* digest does not cover"):
        load(folder)
    assert fetched == []


@pytest.mark.parametrize(
    "settings",
    [
        {"attn_implementation": "flash_attention_2"},
        {"attn_implementation": {"": "flash_attention_3"}},
        {"experts_implementation": "sonicmoe"},
        {"attn_implementation": "eager", "quantization_config": None},
    ],
    ids=str,
)
def test_a_faster_kernel_gives_way_to_torchs_own_code(original, edited, fetched, settings):
    texts = reviews(4)[["text"]]
    found = load(edited(settings)).model.probabilities(texts)
    tokenizer = transformers.AutoTokenizer.from_pretrained(original)
    module = transformers.AutoModelForSequenceClassification.from_pretrained(original)
    logits = [module(**tokenizer(text, return_tensors="pt")).logits[0] for text in texts.text]
    assert found == pytest.approx(np.array([row.softmax(0).tolist() for row in logits]), abs=1e-5)
    assert fetched == []


def test_an_architecture_that_asks_for_the_hub_by_itself_does_not_get_it(
    original, fetched, monkeypatch
):
    build, tried = transformers.BertModel.__init__, []

    def asking(*arguments, **options):
        with pytest.raises(FileNotFoundError, match="no kernels"):
            hub_kernels.get_kernel(KERNEL)
        tried.append(huggingface_hub.is_offline_mode())
        build(*arguments, **options)

    monkeypatch.setattr(transformers.BertModel, "__init__", asking)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    load(original)
    assert (tried, fetched) == ([True], [])
    assert not huggingface_hub.is_offline_mode()


def test_the_command_refuses_such_a_folder_without_a_traceback(project, edited):
    folder = edited({"transformers_weights": "../model.safetensors"})
    result = project.assess(reviews(20), ACCURACY, model=str(folder), text="text", label="y")
    assert (result.code, "digest does not cover" in result.err) == (2, True)


def test_an_old_transformers_is_refused(original, monkeypatch):
    monkeypatch.setattr("transformers.__version__", "5.4.0")
    with pytest.raises(InputError, match=r"transformers>=5\.5"):
        load(original)


@pytest.mark.parametrize(("saved", "effect"), [("4.30.2", "note"), ("99.0.0", "blocks")])
def test_only_a_folder_from_a_later_transformers_blocks(edited, saved, effect):
    (notice,) = version_notices(load(edited({"transformers_version": saved})).facts)
    assert (notice.effect, notice.values["saved"]) == (effect, saved)


@pytest.mark.parametrize(("long", "effect"), [(5, "note"), (6, "blocks")])
def test_texts_that_are_cut_off_block_above_one_in_twenty(original, long, effect):
    texts = pd.DataFrame({"text": ["good"] * (100 - long) + ["good " * 600] * long})
    (notice,) = load(original).model.inspect(texts)
    assert (notice.effect, notice.values["cut"]) == (effect, long)
