"""Trains the networks that the auditor benchmark examines."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

BATCH_SIZE = 32


def fit(
    network: nn.Module, logits: Callable[[Tensor], Tensor], truth: Tensor, epochs: int, rate: float
) -> nn.Module:
    """`logits` runs the network on the rows with these numbers. Seed torch first."""
    optimizer = torch.optim.AdamW(network.parameters())
    steps = epochs * math.ceil(len(truth) / BATCH_SIZE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=steps)
    network.train()
    for _ in range(epochs):
        for rows in torch.randperm(len(truth)).split(BATCH_SIZE):
            optimizer.zero_grad()
            nn.functional.cross_entropy(logits(rows), truth[rows]).backward()
            optimizer.step()
            schedule.step()
    return network.eval()
