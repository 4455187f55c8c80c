"""SynImg, rebuilt from Appendix C.1.2 of the RLAuditor paper.

The paper gives the formulas of the labels, but not how an image is drawn, nor the threshold of its
Level 2 rule. NOISE and MIN_OVERLAP are set so that the model's accuracy and the Random row come
near the paper's, and for nothing else. Changing them to suit a strategy would void the benchmark.
"""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import nn

from benchmarks.fitting import fit
from tests.simulations.examining import Examined, examine
from tests.simulations.synimg import CLASSES, boxes, draw

NOISE = 0.257
"""Standard deviation of each pixel. A shape's brightness is between 0.5 and 1."""
TRAINING_NOISE = 0.2
"""With more, training may or may not get stuck, and the accuracy jumps past the paper's."""
MIN_OVERLAP = 0.21
TRAINING_ROWS, EPOCHS, ROWS = 18_000, 4, 12_000


def _convolution(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]


@cache
def model() -> nn.Module:
    """The audited model: five layers, fitted on images of its own, and the same for every seed."""
    rows = draw(TRAINING_ROWS, TRAINING_NOISE, np.random.default_rng([1, 0]))
    images = torch.tensor(rows.images)[:, None] / 255
    torch.manual_seed(0)
    network = nn.Sequential(
        *_convolution(1, 16),
        nn.MaxPool2d(2),
        *_convolution(16, 32),
        *_convolution(32, 32),
        nn.AdaptiveMaxPool2d(1),
        nn.Flatten(),
        nn.Linear(32, 64),
        nn.ReLU(),
        nn.Linear(64, CLASSES),
    ).to(memory_format=torch.channels_last)
    return fit(network, lambda part: network(images[part]), torch.tensor(rows.truth), EPOCHS, 0.01)


def examined(seed: int = 0) -> Examined:
    """The benchmark's images are those of seed 0. Calibrate and tune on others."""
    rows = draw(ROWS, NOISE, np.random.default_rng([2, seed]))
    names = [f"{row}.png" for row in range(ROWS)]
    with TemporaryDirectory() as folder:
        for name, image in zip(names, rows.images, strict=True):
            Image.fromarray(image).save(Path(folder, name))
        boxes(rows).to_csv(Path(folder, "boxes.csv"), index=False)
        target = {
            "model": model(),
            "data": pd.DataFrame({"file": names, "y": rows.truth.astype(str)}),
            "image": "file",
            "image_folder": folder,
            "label": "y",
            "classes": list(map(str, range(CLASSES))),
            "preprocess": {"channels": 1},
            "reasoning": {"boxes": Path(folder, "boxes.csv")},
        }
        return examine(target)
