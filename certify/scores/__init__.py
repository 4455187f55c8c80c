"""Score functions, one module for each property. Importing this package registers them."""

from certify.scores import fairness, performance, reliability, transparency

__all__ = ["fairness", "performance", "reliability", "transparency"]
