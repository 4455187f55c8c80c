"""What a worker starts with: a few environment variables, and libraries that are imported.

Any other variable could be a secret.
"""

import os
import re

_PASSED = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LANGUAGE|TZ|TMPDIR|TEMP|TMP|VIRTUAL_ENV|CONDA_PREFIX"
    r"|SYSTEMROOT|WINDIR|COMSPEC|PATHEXT|USERNAME|USERPROFILE|(LOCAL)?APPDATA|PROCESSOR_\w+"
    r"|XDG_CACHE_HOME|HF_HOME|HF_HUB_CACHE|HF_HUB_OFFLINE|TOKENIZERS_PARALLELISM"
    r"|(PYTHON|LC_|LD_|DYLD_|OMP_|KMP_|MKL_|OPENBLAS_|VECLIB_|NUMBA_|NPY_|LOKY_|SKLEARN_"
    r"|CUDA_|CUBLAS_|CUDNN_|NVIDIA_|TORCH_|PYTORCH_)\w*"
)
_SECRET = re.compile(r"TOKEN(?!IZER)|SECRET|PASS|KEY|CREDENTIAL|AUTH")
_DEFAULTS = {"KMP_DUPLICATE_LIB_OK": "True", "KMP_INIT_AT_FORK": "FALSE"}
"""Importing scikit-learn sets these, and a change would cost a new fork server and its imports."""


def worker_environment() -> dict[str, str]:
    """Return the environment variables that a worker may have."""
    return _DEFAULTS | {
        name: value
        for name, value in os.environ.items()
        if _PASSED.fullmatch(name) and not _SECRET.search(name)
    }


SLOW_IMPORTS = (
    "certify.models.sklearn_models",
    "skops.io",
    "shap",
    "xgboost",
    "lightgbm",
    "onnx",
    "torch",
    "transformers.modeling_utils",
    "transformers.processing_utils",
)
"""Once one worker has needed these, later ones find them imported. They must survive a fork."""
