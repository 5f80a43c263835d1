"""The exponents that turn a lattice's scores into posteriors."""

import math
from dataclasses import dataclass

from ulimi.errors import UsageError


@dataclass(frozen=True)
class Scales:
    """Equation 7: p(W | X) ∝ p(X | W)^(α/γ) · p(W)^(β/γ).

    A small γ puts all the weight on the best path, and a large one spreads it evenly.
    """

    alpha: float = 1.0
    beta: float = 1.0
    gamma: float = 1.0

    def __post_init__(self) -> None:
        for name in ("alpha", "beta"):
            if not 0 <= getattr(self, name) < math.inf:
                raise UsageError(f"{name} must be 0 or more, not {getattr(self, name)}")
        if not self.gamma > 0:
            raise UsageError(f"gamma must be above 0, not {self.gamma}")


def parse_number(text: str) -> float:
    """A number or a fraction, because acoustic scales are quoted as 1/12. Raises `ValueError`."""
    top, slash, bottom = text.partition("/")
    if slash and float(bottom) == 0:
        raise ValueError(text)
    return float(top) / (float(bottom) if slash else 1)
