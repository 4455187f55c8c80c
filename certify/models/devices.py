"""Where torch computes."""

from typing import Literal

from certify.errors import InputError

Device = Literal["cpu", "cuda"]


def choose_device(asked: str) -> Device:
    """Return the device to use. Asking for a GPU that is not there is an error."""
    if asked not in ("auto", "cpu", "cuda"):
        raise InputError(f'The device is "{asked}", but must be auto, cpu or cuda.')
    if asked == "cpu":
        return "cpu"
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if asked == "cuda":
        raise InputError("--device cuda: torch finds no CUDA device here. Use cpu or auto.")
    return "cpu"
