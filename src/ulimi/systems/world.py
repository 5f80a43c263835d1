"""What the languages of the built-in model say about languages in general."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from ulimi.errors import ModelError
from ulimi.systems.discriminant import Metric, Statistics
from ulimi.units import Floats

BUILT_IN = Path(__file__).parent.parent / "models"
FILE = "world.safetensors"

_RANK = 384
_WORTH = 300  # the world's covariance counts for as much as this many of a corpus's own clips


@dataclass(frozen=True, eq=False)
class World:
    """Many languages' means, and how speech varies within a language.

    The covariance is kept as its standard deviations `scale` and the strongest `factors`
    [rank, width] of its correlation matrix; shrinkage stands in for the weak ones.
    """

    languages: tuple[str, ...]
    means: Floats
    scale: Floats
    factors: Floats

    @classmethod
    def of(cls, statistics: Statistics) -> "World":
        scale = np.sqrt(statistics.covariance.diagonal())
        strengths, axes = np.linalg.eigh(statistics.covariance / np.outer(scale, scale))
        factors = (axes[:, -_RANK:] * np.sqrt(strengths[-_RANK:].clip(0))).T
        return cls(statistics.languages, statistics.means, scale, factors)

    @property
    def centre(self) -> Floats:
        return np.asarray(self.means.mean(axis=0))

    def metric(self, own: Floats, clips: float, shrinkage: float) -> Metric:
        """A blend of the world's covariance with one estimated from so many clips."""
        factors = self.factors * self.scale
        share = clips / (clips + _WORTH)
        return Metric(share * own + (1 - share) * (factors.T @ factors), self.scale, shrinkage)

    def to_bytes(self) -> bytes:
        return save(
            {
                "languages": np.frombuffer("\n".join(self.languages).encode(), np.uint8),
                "means": self.means.astype(np.float16, order="C"),
                "scale": self.scale.astype(np.float32),
                "factors": self.factors.astype(np.float16, order="C"),
            }
        )


@cache
def read_world(folder: Path) -> World:
    try:
        arrays = load_file(folder / FILE)
        languages = tuple(arrays.pop("languages").tobytes().decode().split("\n"))
        return World(languages, **{k: v.astype(np.float32) for k, v in arrays.items()})
    except (OSError, SafetensorError, KeyError, TypeError) as error:
        raise ModelError(f"{folder / FILE}: cannot be read ({error})") from error
