"""Tells a series that has levelled off from one that keeps growing."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

MIN_READINGS = 12


@dataclass(frozen=True)
class Trend:
    """Medians of a run's second and last quarters. The first is left to the caches to fill."""

    early: float
    late: float
    peak: float

    def is_level(self, slack: float, share: float = 0.05) -> bool:
        return self.late - self.early <= max(slack, share * self.early)


def trend_of(readings: Sequence[float]) -> Trend:
    if len(readings) < MIN_READINGS:
        raise ValueError(f"{len(readings)} readings are too few to show a trend")
    quarter = len(readings) // 4
    early, late = readings[quarter : 2 * quarter], readings[-quarter:]
    return Trend(median(early), median(late), max(readings))
