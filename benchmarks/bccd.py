"""BCCD's blood smears, in place of VinDr-CXR: a ResNet says whether an image has platelets."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers
from sklearn.linear_model import LogisticRegression
from torch import nn

from certify.formats.target_settings import Preprocess
from certify.models.neural.adapters import with_settings
from certify.tables.images import read_image
from tests.simulations.examining import Examined, examine

ENCODER = "microsoft/resnet-18"
PREPROCESS = {"size": [240, 320], "mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
"""Half the size, and without the usual crop, which would cut platelets away."""
KIND, CLASSES = "Platelets", ["none", "platelets"]
TRAINING_ROWS = 124


def model(paths: list[Path], has_platelets: np.ndarray) -> nn.Module:
    """Only the last layer is fitted. Platelets are small, so it reads the second of four stages."""
    resnet = transformers.ResNetModel.from_pretrained(ENCODER)
    stages = resnet.embedder, *resnet.encoder.stages[:2]
    encoder = nn.Sequential(*stages, nn.AdaptiveMaxPool2d(1), nn.Flatten()).eval()
    prepare = with_settings(Preprocess(**PREPROCESS))
    with torch.no_grad():
        pooled = torch.cat([encoder(torch.tensor(prepare(read_image(p)))[None]) for p in paths])
        fitted = LogisticRegression(max_iter=1000).fit(pooled.numpy(), has_platelets)
        last = nn.Linear(pooled.shape[1], 1)
        last.weight.copy_(torch.tensor(fitted.coef_))
        last.bias.copy_(torch.tensor(fitted.intercept_))
    return encoder.append(last)


def examined(data: Path) -> Examined:
    folder, boxes_file = data / "bccd" / "images", data / "bccd" / "boxes.csv"
    boxes = pd.read_csv(boxes_file)
    found = (boxes["label"] == KIND).groupby(boxes["filename"]).any().sample(frac=1, random_state=0)
    training, rest = found[:TRAINING_ROWS], found[TRAINING_ROWS:]
    target = {
        "model": model([folder / name for name in training.index], training.to_numpy()),
        "data": pd.DataFrame({"file": rest.index, "y": np.take(CLASSES, rest.to_numpy(int))}),
        "image": "file",
        "image_folder": folder,
        "label": "y",
        "classes": CLASSES,
        "returns": "logits",
        "preprocess": PREPROCESS,
        "reasoning": {"boxes": boxes_file, "box_classes": [KIND]},
    }
    return examine(target)
