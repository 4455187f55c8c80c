"""Loads Hugging Face folders, torch's own files, and modules in memory.

`trust_remote_code=False` covers only `auto_map`. Other settings name kernels, adapters, backbones
and weights, which transformers would fetch or open. Those are refused here. A setting that this
module does not know of finds the hub and its kernels switched off.
"""

import contextlib
import importlib
import io
import json
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

import torch

from certify.errors import InputError, SettingError
from certify.files import read_bytes, scratch_folder
from certify.formats.target import Target
from certify.formats.target_settings import Preprocess
from certify.models.base import Model
from certify.models.devices import choose_device
from certify.models.git_paths import names_git
from certify.models.libraries import library, release
from certify.models.names import UnnamedClasses, class_names, stated_classes
from certify.models.neural.adapters import (
    ImageNetwork,
    TableNetwork,
    TextNetwork,
    with_processor,
    with_settings,
)
from certify.models.neural.network import Network, place, working_device
from certify.models.recognition import writes_text
from certify.tables.spelling import loose_key
from certify.text import cause_of, listed, quoted

_LABELS = ("id2label", "label2id")
_IMPLEMENTATION = re.compile("(attn|experts)_implementation")
_IN_TORCH = ("eager", "sdpa")
"""The other implementations, such as flash attention, fall back on a kernel from the hub."""
_ELSEWHERE = re.compile(r"(?i)(hf[-_]hub|local[-_]dir):")
_REFUSED = {
    "quantization_config": "Save the model without quantization.",
    "configuration_files": "Keep one config.json.",
    "fast_tokenizer_files": "Keep one tokenizer.json.",
    "init_inputs": "Remove it.",
    "gguf_file": "Save the model with safetensors weights.",
    "kernel_config": "Remove it.",
    "use_kernels": "Remove it.",
    "backbone": "Save the model with its backbone_config.",
    "use_pretrained_backbone": "Remove it.",
    "model_args": "Remove it.",
    "timm_model_kwargs": "Remove it.",
}


def checked_config(folder: Path) -> Any:
    """Return config.json without its choices of kernel. Raise for an unsafe folder."""
    if (adapter := folder / "adapter_config.json").exists():
        _refuse(adapter, "an adapter", "Merge it into its base model with merge_and_unload.")
    for path in sorted(folder.glob("*.safetensors.index.json")):
        for name in _read(path).get("weight_map", {}).values():
            _require_weights(path, name)
    for path in sorted([*folder.glob("*_config.json"), *folder.glob("special_tokens_map.json")]):
        _cleaned(_read(path), path)
    return _cleaned(_read(folder / "config.json"), folder / "config.json")


def _read(path: Path) -> Any:
    try:
        return json.loads(read_bytes(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: this is no JSON ({cause_of(error)}). Save it again.") from error


def _refuse(path: Path, what: str, fix: str) -> NoReturn:
    raise InputError(
        f"{path}: {what} can bring in code or weights that the folder's digest does not cover. "
        f"{fix} Or wrap the model in a function, which needs --trust-model-code."
    )


def _require_weights(path: Path, name: object) -> None:
    is_own = isinstance(name, str) and Path(name).name == name and (path.parent / name).is_file()
    if not is_own or not str(name).endswith((".safetensors", ".safetensors.index.json")):
        _refuse(path, f"the file {quoted(name)}", "Name a safetensors file in this folder.")


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _cleaned(settings: Any, path: Path) -> Any:
    """Checks every level, since parts of a model and single layers have settings of their own."""
    if isinstance(settings, list):
        return [_cleaned(item, path) for item in settings]
    if not isinstance(settings, dict):
        return settings
    kept = {}
    for key, value in settings.items():
        if key in _LABELS:
            kept[key] = value
            continue
        _check(key, value, path)
        if not _IMPLEMENTATION.search(key) or value in _IN_TORCH:
            kept[key] = _cleaned(value, path)
    return kept


def _check(key: str, value: object, path: Path) -> None:
    setting = f"the setting {quoted(key)}"
    if key in _REFUSED and (value or (key == "quantization_config" and value is not None)):
        _refuse(path, setting, _REFUSED[key])
    if re.search("implementation|kernel", key) and any("/" in text for text in _texts(value)):
        _refuse(path, setting, "Remove it.")
    if key == "transformers_weights" and value is not None:
        _require_weights(path, value)
    if not isinstance(value, str):
        return
    if key == "architecture" and _ELSEWHERE.match(value):
        _refuse(path, setting, "Name the architecture itself.")
    if "token" in path.name and key.endswith(("_file", "vocab", "merges")):
        if names_git(value):
            _refuse(path, setting, "Remove it.")
        # Old folders name the files that they were made from. That is harmless once those are gone.
        places = [os.path.abspath(start / value) for start in (path.parent, Path())]  # noqa: PTH100
        own = os.path.abspath(path.parent)  # noqa: PTH100
        if any(os.path.isfile(at) and not Path(at).is_relative_to(own) for at in places):  # noqa: PTH113
            _refuse(path, setting, "Remove it.")


def _no_kernel(*arguments: object, **options: object) -> NoReturn:
    """transformers takes this error to mean that it must use torch's own code."""
    raise FileNotFoundError("certify runs no kernels from the hub")


@contextlib.contextmanager
def without_hub() -> Iterator[None]:
    """Keep the hub offline in the block.

    Kernels stay off afterwards, since some load at a model's first call. A folder's model has a
    process of its own, so no other model loses them.
    """
    os.environ["USE_HUB_KERNELS"] = "NO"
    kernels = importlib.import_module("transformers.integrations.hub_kernels")
    vars(kernels).update(get_kernel=_no_kernel, get_kernel_hub=_no_kernel)
    constants = vars(importlib.import_module("huggingface_hub.constants"))
    before, constants["HF_HUB_OFFLINE"] = constants["HF_HUB_OFFLINE"], True
    try:
        yield
    finally:
        constants["HF_HUB_OFFLINE"] = before


_MIN_TRANSFORMERS = "5.5"
_SAFELY = {"local_files_only": True, "trust_remote_code": False}


def from_module(
    module: torch.nn.Module, target: Target, device: str, fixed_rows: int | None = None
) -> Model:
    if target.text:
        raise SettingError(
            "A torch module cannot read text by itself. Save it with its tokenizer, by "
            "save_pretrained, or wrap it in a function.",
            "model",
        )
    if not target.classes and target.task != "regression":
        raise SettingError(
            'A torch module does not name its outcomes. Add "classes: [a, b]" in the order of its '
            'outputs, or "task: regression" if it gives amounts.',
            "model",
        )
    network = Network(
        module,
        target.classes,
        place(module, device),
        gives_probabilities=target.returns == "probabilities",
        fixed_rows=fixed_rows,
    )
    if target.image:
        prepare = with_settings(target.preprocess)
        return ImageNetwork(network, prepare, gives_logits=target.returns == "logits")
    return TableNetwork(network, target)


def from_file(kind: str, path: Path, content: bytes, target: Target, device: str) -> Model:
    """Load a model from a torch file, any kind of which can run code."""
    stream = io.BytesIO(content)
    if kind == "torch export":
        from torch.export.passes import move_to_device_pass

        with working_device():
            program = move_to_device_pass(torch.export.load(stream), choose_device(device))
        first = program.graph.find_nodes(
            op="placeholder", target=program.graph_signature.user_inputs[0]
        )
        rows = first[0].meta["val"].shape[0]
        return from_module(
            program.module(), target, device, rows if isinstance(rows, int) else None
        )
    if kind == "torchscript":
        module = torch.jit.load(stream, map_location="cpu")  # type: ignore[no-untyped-call]
    else:
        module = torch.load(stream, map_location="cpu", weights_only=False)
    if not isinstance(module, torch.nn.Module):
        raise InputError(
            f"{path}: this holds weights, but no module. Put it in a folder with code that builds "
            'the module and loads them, and write "model: FOLDER" and "function: code:network".'
        )
    return from_module(module, target, device)


def _classes_of_one_output(config: Any, target: Target) -> list[str]:
    """Return two classes if the output is the second one's logit, and none if it is an amount.

    Only the loss in training tells the two apart, and many folders do not record it.
    """
    if target.returns == "probabilities":
        raise SettingError("The model gives no probabilities by itself. Remove returns.", "returns")
    is_logit = target.returns == "logits" or config.problem_type == "multi_label_classification"
    wants_classes = bool(
        target.classes
        or target.named_outcomes
        or target.task == "classification"
        or target.decision_threshold is not None
    )
    if config.problem_type == "regression" and not is_logit:
        if wants_classes:  # Trained on 0 and 1 by squared error, it would divide them at 0.5.
            raise SettingError(
                "The model was saved as one that gives an amount, but the target speaks of "
                'classes. If its output is really a logit, add "returns: logits". Otherwise remove '
                "classes, favorable, positive and decision_threshold.",
                "model",
            )
        return []
    if target.task == "regression" and not is_logit:
        return []
    name = str(config.id2label[0])
    if target.classes:
        first, second = stated_classes(2, target)
        is_first = name != "0" and loose_key(name) == loose_key(first) != loose_key(second)
        return [second, first] if is_first else [first, second]
    if name == "LABEL_0" and (is_logit or wants_classes):
        return ["0", "1"]
    error = UnnamedClasses(
        'The model gives one value for each row. If that is a logit, add "classes: [a, b]", where '
        'a high value stands for b. If it is an amount, add "task: regression".',
        "model",
    )
    error.count = 2
    raise error


def _own_classes(config: Any, folder: Path, target: Target) -> list[str]:
    if config.num_labels == 1:
        return _classes_of_one_output(config, target)
    if config.problem_type == "multi_label_classification":
        raise InputError(f"{folder}: the model gives several labels at once. Assess one at a time.")
    names = [str(config.id2label[at]) for at in range(config.num_labels)]
    if config.problem_type == "regression":
        return class_names([], target)
    if all(re.fullmatch(r"LABEL_\d+", name) for name in names):
        names = list(map(str, range(len(names))))
    # ImageNet has two classes named "crane".
    names = [f"{name} ({at})" if name in names[:at] else name for at, name in enumerate(names)]
    return class_names(names, target)


class Pretrained:
    """A checked folder, to be loaded by transformers' own code inside `without_hub`."""

    def __init__(self, transformers: Any, folder: Path, settings: object) -> None:
        self.transformers, self.folder = transformers, folder
        with scratch_folder() as scratch:
            (scratch / "config.json").write_text(json.dumps(settings), encoding="utf-8")
            self.config = transformers.AutoConfig.from_pretrained(scratch, **_SAFELY)

    @property
    def generates(self) -> bool:
        """Whether it was saved with a head that writes text."""
        return writes_text(self.config.architectures)

    def module(self, kind: str, fix: str) -> Any:
        module, loading = getattr(self.transformers, f"AutoModelFor{kind}").from_pretrained(
            self.folder,
            config=self.config,
            use_safetensors=True,
            output_loading_info=True,
            dtype=torch.float32,
            **_SAFELY,
        )
        if missing := sorted(loading["missing_keys"]):
            raise InputError(
                f"{self.folder}: it has no weights for {listed(missing, 4)}, which would be "
                f"random. {fix}"
            )
        return module

    def tokenizer(self) -> Any:
        load = self.transformers.AutoTokenizer.from_pretrained
        tokenizer = load(self.folder, config=self.config, **_SAFELY)
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise InputError(
                f"{self.folder}: it has no tokenizer. Add it with tokenizer.save_pretrained."
            )
        return tokenizer


@contextlib.contextmanager
def opened_folder(folder: Path) -> Iterator[Pretrained]:
    """Check a folder, and keep the hub offline while it is loaded."""
    transformers = library("transformers", str(folder))
    _require_recent(transformers.__version__, folder)
    transformers.logging.set_verbosity(logging.ERROR)
    transformers.logging.disable_progress_bar()
    if not any(folder.glob("*.safetensors")):
        raise InputError(f"{folder}: it has no safetensors weights. Save it with save_pretrained.")
    settings = checked_config(folder)
    with without_hub():
        yield Pretrained(transformers, folder, settings)


def _require_recent(version: str, folder: Path) -> None:
    """transformers is an extra, so it may have been installed without regard to our bound."""
    if release(version) < release(_MIN_TRANSFORMERS):
        raise InputError(
            f"{folder}: with transformers {version}, a folder could run code on this machine. "
            f'Run: pip install "transformers>={_MIN_TRANSFORMERS}"'
        )


def from_folder(folder: Path, target: Target, device: str) -> Model:
    with opened_folder(folder) as pretrained:
        return _classifier(pretrained, target, device)


def _classifier(pretrained: Pretrained, target: Target, device: str) -> Model:
    folder = pretrained.folder
    if pretrained.generates:
        raise SettingError(
            'The model writes text. Assess it with "task: generation" and "prompt: COLUMN", or '
            "supply a model that was fine-tuned to classify.",
            "model",
        )
    if not target.text and not target.image:
        raise SettingError(
            'Say which column the Hugging Face model reads: "text: COLUMN" or "image: COLUMN".',
            "model",
        )
    if target.preprocess != Preprocess(white=target.preprocess.white):
        raise SettingError("The model has its own preprocessing. Keep only white.", "preprocess")
    kind = "SequenceClassification" if target.text else "ImageClassification"
    module = pretrained.module(kind, "Supply a model that was fine-tuned to classify.")
    network = Network(module, _own_classes(module.config, folder, target), place(module, device))
    if target.text:
        return TextNetwork(network, pretrained.tokenizer())
    # Left to itself, transformers takes torchvision where that is installed. It resizes
    # otherwise than Pillow. A processor that exists only for torchvision still gets it.
    load = pretrained.transformers.AutoImageProcessor.from_pretrained
    processor = load(folder, backend="pil", **_SAFELY)
    prepare = with_processor(processor, target.preprocess.white)
    model = ImageNetwork(network, prepare, gives_logits=True)
    backend = getattr(processor, "backend", "timm")  # Only timm's wrapper names none.
    model.signature = model.signature._replace(image_backend=backend)
    return model
