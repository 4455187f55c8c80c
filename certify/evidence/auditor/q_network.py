"""The Q-network of the paper's Appendix B.4: a state in 128 numbers, an action in 64."""

from torch import Tensor

from certify.evidence.auditor.layers import Shapes, Weights, layer


def shapes(state: int, action: int) -> Shapes:
    return {
        "state": (state, 128),
        "action": (action, 64),
        "joint_state": (128, 64),
        "joint_action": (64, 64),
        "hidden": (64, 32),
        "out": (32, 1),
    }


def q_values(weights: Weights, states: Tensor, actions: Tensor) -> Tensor:
    """(n, m) values of m actions (n, m, width) in each of n states (n, width).

    The layer on the concatenated features is split in two, so that a state is not computed again
    for each action.
    """
    state = layer(weights, "joint_state", layer(weights, "state", states).relu())
    action = layer(weights, "joint_action", layer(weights, "action", actions).relu())
    hidden = layer(weights, "hidden", (state[:, None] + action).relu()).relu()
    return layer(weights, "out", hidden)[..., 0]
