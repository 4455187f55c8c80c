"""Small texts, images and networks whose reasons are known."""

import copy
from functools import cache

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import nn

SIDE, SHAPE = 32, 9
KINDS = ["level", "upright", "rising", "falling"]
GOOD, BAD = ["great", "lovely", "superb"], ["awful", "boring", "unwatchable"]
FILLER = [
    "the",
    "film",
    "was",
    "and",
    "it",
    "he",
    "she",
    "acted",
    "in",
    "a",
    "story",
    "we",
    "saw",
    "today",
    "with",
    "friends",
]


def reviews(rows=200, seed=0):
    """One word decides each review, and `marked` highlights it."""
    random, made = np.random.default_rng(seed), []
    for _ in range(rows):
        good, words = random.random() < 0.5, list(random.choice(FILLER, random.integers(5, 12)))
        at, word = random.integers(len(words)), random.choice(GOOD if good else BAD)
        plain, marked = (" ".join([*words[:at], w, *words[at:]]) + "." for w in (word, f"*{word}*"))
        made.append((plain, marked, "good" if good else "bad"))
    return pd.DataFrame(made, columns=["text", "marked", "y"])


def tiny_bert(folder, head=True, **settings):
    """Untrained, but with weights large enough for its answers to vary."""
    import transformers

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "un", "##watch", "##able"]
    vocabulary = {word: at for at, word in enumerate([*pieces, *FILLER, *GOOD, *BAD[:2]])}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.BertConfig(
        vocab_size=len(vocabulary),
        num_hidden_layers=1,
        max_position_embeddings=24,
        initializer_range=0.7,
        **{"id2label": {0: "good", 1: "bad"}, **sizes, **settings},
    )
    torch.manual_seed(3)
    kind = transformers.BertForSequenceClassification if head else transformers.BertModel
    kind(config).save_pretrained(folder)


def shapes(rows, seed, marked=False, kinds=2):
    """A faint shape decides. With `marked`, a bright mark in a corner gives the class away too."""
    random = np.random.default_rng(seed)
    images, labels = random.uniform(0, 0.15, (rows, SIDE, SIDE)), random.integers(0, kinds, rows)
    corners = random.integers(12, SIDE - SHAPE, (rows, 2))
    down, across = np.mgrid[:SHAPE, :SHAPE]
    figures = [down % 4 == 0, across % 4 == 0, (down + across) % 4 == 0, (down - across) % 4 == 0]
    marks = [down % 2, across % 2, (down + across) % 2, down >= 0]
    for image, label, (left, top) in zip(images, labels, corners, strict=True):
        image[top : top + SHAPE, left : left + SHAPE] += 0.3 * figures[label]
        if marked:
            image[:SHAPE, :SHAPE] = marks[label]
    return images, labels, np.hstack([corners, corners + SHAPE])


def write_shapes(folder, rows, seed=1, marked=False, kinds=2):
    """Returns the table of images, and that of their boxes in VinDr-CXR's layout."""
    images, labels, boxes = shapes(rows, seed, marked, kinds)
    (folder / "images").mkdir(exist_ok=True)
    names = [f"{seed}-{at:03}" for at in range(rows)]
    for name, image in zip(names, images, strict=True):
        Image.fromarray(np.round(255 * image).astype(np.uint8)).save(folder / f"images/{name}.png")
    classes = np.array(KINDS)[labels]
    sides = pd.DataFrame(boxes, columns=["x_min", "y_min", "x_max", "y_max"])
    table = pd.DataFrame({"file": [f"images/{name}.png" for name in names], "y": classes})
    return table, pd.DataFrame({"image_id": names, "class_name": classes}).join(sides)


def small_cnn(kinds=2, seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(
        nn.Conv2d(1, 8, 3, padding=1),
        nn.BatchNorm2d(8),
        nn.ReLU(inplace=True),
        nn.Conv2d(8, 16, 5, stride=2, padding=2),
        nn.BatchNorm2d(16),
        nn.ReLU(inplace=True),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(16, kinds),
    )


def trained_cnn(marked, kinds=2, seed=0):
    return copy.deepcopy(_trained_cnn(marked, kinds, seed))


@cache
def _trained_cnn(marked, kinds, seed):
    images, labels, _ = shapes(640, 0, marked, kinds)
    inputs, targets = torch.tensor(images, dtype=torch.float32)[:, None], torch.tensor(labels)
    network = small_cnn(kinds, seed)
    optimizer = torch.optim.Adam(network.parameters(), 0.01)
    for _ in range(8):
        for part in torch.arange(len(inputs)).split(32):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(inputs[part]), targets[part]).backward()
            optimizer.step()
    return network.eval()


SHAPES = {
    "image": "file",
    "label": "y",
    "classes": KINDS[:2],
    "preprocess": {"channels": 1},
}
