"""Where torch computes, and whether that device can still be believed."""

import re
import sys
from typing import Literal

from certify.errors import InputError
from certify.models.limits import ModelLost
from certify.text import cause_of

Device = Literal["cpu", "cuda"]

# The errors after which, as CUDA's reference says, the process must be started again. torch ends
# every CUDA error with advice on "device-side assertions", so only the whole phrase counts.
_STICKY = re.compile(
    r"device-side assert triggered|an illegal (memory access|instruction) was encountered"
    r"|unspecified launch failure|the launch timed out and was terminated"
    r"|uncorrectable (ECC|NVLink) error"
    r"|CUDA.{0,40}(misaligned address|hardware stack error|invalid program counter"
    r"|operation not supported on global/shared address space)"
    r"|(CUDA_ERROR_|cudaError)(ASSERT|ILLEGAL_?(ADDRESS|INSTRUCTION)|MISALIGNED|LAUNCH_?FAIL)",
    re.IGNORECASE,
)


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


def make_repeatable() -> None:
    """Have CUDA give the same results each time, in full single precision, if torch is in use."""
    if torch := sys.modules.get("torch"):
        # Left to itself, cuDNN picks the algorithm that is fastest at the moment.
        torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark = True, False
        # TF32 keeps 10 bits, which is enough to change decisions.
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.fp32_precision = "ieee"  # Or it would inherit torch's own setting.


def require_sound_device(error: BaseException | None = None) -> None:
    """Raise `ModelLost` if CUDA has failed for good, since every later row would fail too.

    `error` is what the model has just raised. The model may also have caught such a failure, or
    cuBLAS may have reported it in other words, so torch is asked as well.
    """
    if isinstance(error, ModelLost):
        return
    if fault := _sticky_cause(error) or _pending_fault():
        raise ModelLost(
            f"The GPU failed while it ran the model ({cause_of(fault)}). CUDA cannot go on after "
            "that, so no row is blamed. To find the cause, run the model on the CPU, as with "
            "--device cpu."
        ) from fault


def _sticky_cause(error: BaseException | None) -> BaseException | None:
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        if _STICKY.search(str(error)):
            return error
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return None


def _pending_fault() -> RuntimeError | None:
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    try:
        if cuda and cuda.is_initialized():
            cuda.synchronize()
    except RuntimeError as fault:
        return fault
    return None
