"""Hugging Face folders, torch's own files, and modules in memory, as models."""

import io
import json
import logging
import re
from pathlib import Path
from typing import Any

import torch

from certify.errors import InputError, SettingError
from certify.files import scratch_folder
from certify.formats.media import Preprocess
from certify.formats.target import Target
from certify.inputs.devices import choose_device
from certify.inputs.libraries import library
from certify.inputs.model_names import class_names
from certify.inputs.models import Model
from certify.inputs.neural.folders import checked_config, without_hub
from certify.inputs.neural.images import ImageNetwork, with_processor, with_settings
from certify.inputs.neural.network import Network, enough_memory, place
from certify.inputs.neural.tables import TableNetwork
from certify.inputs.neural.texts import TextNetwork
from certify.inputs.versions import release
from certify.text import listed

_MIN_TRANSFORMERS = "5.5"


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
    """Any of these can run code."""
    stream = io.BytesIO(content)
    if kind == "torch export":
        from torch.export.passes import move_to_device_pass

        with enough_memory():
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


def _own_classes(config: Any, folder: Path, target: Target) -> list[str]:
    if config.problem_type == "multi_label_classification":
        raise InputError(f"{folder}: the model gives several labels at once. Assess one at a time.")
    names = [str(config.id2label[at]) for at in range(config.num_labels)]
    if config.problem_type == "regression" or len(names) == 1:
        return class_names([], target)
    if all(re.fullmatch(r"LABEL_\d+", name) for name in names):
        names = list(map(str, range(len(names))))
    # ImageNet has two classes named "crane".
    names = [f"{name} ({at})" if name in names[:at] else name for at, name in enumerate(names)]
    return class_names(names, target)


def from_folder(folder: Path, target: Target, device: str) -> Model:
    """Only safetensors weights and transformers' own code are used, so nothing of it runs."""
    transformers = library("transformers", str(folder))
    _require_recent(transformers.__version__, folder)
    transformers.logging.set_verbosity(logging.ERROR)
    transformers.logging.disable_progress_bar()
    if not target.text and not target.image:
        raise SettingError(
            'Say which column the Hugging Face model reads: "text: COLUMN" or "image: COLUMN".',
            "model",
        )
    if target.preprocess != Preprocess(white=target.preprocess.white):
        raise SettingError("The model has its own preprocessing. Keep only white.", "preprocess")
    if not any(folder.glob("*.safetensors")):
        raise InputError(f"{folder}: it has no safetensors weights. Save it with save_pretrained.")
    settings = checked_config(folder)
    with without_hub():
        return _pretrained(transformers, folder, settings, target, device)


def _require_recent(version: str, folder: Path) -> None:
    """transformers is an extra, so it may have been installed without regard to our bound."""
    if release(version) < release(_MIN_TRANSFORMERS):
        raise InputError(
            f"{folder}: with transformers {version}, a folder could run code on this machine. "
            f'Run: pip install "transformers>={_MIN_TRANSFORMERS}"'
        )


def _pretrained(
    transformers: Any, folder: Path, settings: object, target: Target, device: str
) -> Model:
    safely = {"local_files_only": True, "trust_remote_code": False}
    with scratch_folder() as scratch:
        (scratch / "config.json").write_text(json.dumps(settings), encoding="utf-8")
        config = transformers.AutoConfig.from_pretrained(scratch, **safely)
    kind = "Sequence" if target.text else "Image"
    module, loading = getattr(transformers, f"AutoModelFor{kind}Classification").from_pretrained(
        folder,
        config=config,
        use_safetensors=True,
        output_loading_info=True,
        dtype=torch.float32,
        **safely,
    )
    if missing := sorted(loading["missing_keys"]):
        raise InputError(
            f"{folder}: it has no weights for {listed(missing, 4)}, which would be random. Supply "
            "a model that was fine-tuned to classify."
        )
    network = Network(module, _own_classes(module.config, folder, target), place(module, device))
    if target.image:
        processor = transformers.AutoImageProcessor.from_pretrained(folder, **safely)
        prepare = with_processor(processor, target.preprocess.white)
        return ImageNetwork(network, prepare, gives_logits=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, config=config, **safely)
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"{folder}: it has no tokenizer. Add it with tokenizer.save_pretrained.")
    return TextNetwork(network, tokenizer)
