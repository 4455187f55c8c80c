"""What can be chosen about the agent, and the two presets. An auditor stores every field."""

import math
from dataclasses import dataclass, fields
from typing import Literal

from certify.errors import InputError

State = Literal["confidence", "confusion", "static"]
STATES: tuple[State, ...] = ("confidence", "confusion", "static")


@dataclass(frozen=True)
class Settings:
    budget: int = 50
    """K, the number of picks in an episode and in the comparison on held-out rows."""
    state: State = "confidence"
    """The design of φ_class."""
    explanation: bool = True
    """Whether the agent sees attributions, in its state or in its actions."""
    learned_start: bool = True
    """Whether a run starts from the state of the training cases, or from zeros."""
    unmasked: bool = True
    """Whether a case also shows its margin, its unmasked features and its ranked attributions."""
    estimator: bool = True
    """Whether the agent learns a probability of error, and not the paper's state and Q."""
    bins: int = 10
    """Regression: how many quantiles of the prediction stand in for classes."""
    graded: bool = False
    """Regression: whether the reward is |error| ** exponent, or 1 for an error."""
    exponent: float = 2.5

    # These are for Double DQN.
    episodes: int = 64
    parallel: int = 32
    """Episodes that run side by side."""
    candidates: int = 32
    """Cases drawn for each step of an episode, among which the agent acts."""
    discount: float = 0.5
    exploration: float = 0.1
    learning_rate: float = 0.0003
    batch_size: int = 128
    warm_up: int = 1600
    """Random steps before the first update, on top of the episodes."""
    update_every: int = 8
    """Steps for each update of Q."""
    target_every: int = 400
    """Steps for each update of the target network."""

    def __post_init__(self) -> None:
        if self.state not in STATES:
            raise InputError(f'The state is "{self.state}", but must be {", ".join(STATES)}.')
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is bool and type(value) is not bool:
                raise InputError(f"The auditor's {field.name} must be true or false.")
            least = 0 if field.name == "warm_up" else 1
            if field.type is int and (type(value) is not int or value < least):
                raise InputError(f"The auditor's {field.name} must be a whole number from {least}.")
            most = math.inf if field.name == "exponent" else 1
            if field.type is float and not (type(value) in (int, float) and 0 <= value <= most):
                raise InputError(f"The auditor's {field.name} must be a number from 0 to {most}.")


PRESETS = {
    "default": Settings(),
    "paper": Settings(
        unmasked=False,
        estimator=False,
        bins=500,
        graded=True,
        episodes=128,
        discount=0.95,
        exploration=0.01,
        learning_rate=0.001,
        warm_up=50_000,
        update_every=4,
        target_every=1000,
    ),
}
