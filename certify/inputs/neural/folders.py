"""Keeps a Hugging Face folder from running code, and from reading what its digest misses.

`trust_remote_code=False` covers only `auto_map`. Other settings name kernels, adapters, backbones
and weights, which transformers would fetch or open. Those are refused here. A setting that this
module does not know of finds the hub and its kernels switched off.
"""

import contextlib
import importlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from certify.errors import InputError
from certify.files import read_bytes
from certify.text import cause_of, quoted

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
    """The content of config.json, without its choices of kernel. Raises for an unsafe folder."""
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
    """The hub is offline in the block. Kernels stay off, since some load at a model's first call.

    A folder's model has a process of its own, so no other model loses them.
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
