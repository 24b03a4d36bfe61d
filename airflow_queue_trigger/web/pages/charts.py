"""Geometry for the charts, which templates draw as SVG. Positions are percentages, from the top left."""

from collections.abc import Sequence


def axis_top(highest: int) -> int:
    """A round number at or above `highest`, whose half is whole."""
    scale: int = 10 ** max(len(str(highest)) - 1, 0)
    steps = (2, 4, 6, 8, 10) if scale == 1 else (1, 1.6, 2, 3, 4, 5, 6, 8, 10)
    return next(top for step in steps if (top := round(step * scale)) >= highest)


def line(values: Sequence[int], top: int) -> str:
    """The points of a line from the left edge to the right."""
    gap = 100 / max(len(values) - 1, 1)
    scale = 100 / max(top, 1)
    return " ".join(f"{index * gap:.1f},{100 - value * scale:.1f}" for index, value in enumerate(values))


def stack(values: Sequence[int], total: int) -> list[tuple[float, float]]:
    """The start and length of each value, laid end to end."""
    pieces, start = [], 0.0
    for value in values:
        length = 100 * value / max(total, 1)
        pieces.append((round(start, 2), round(length, 2)))
        start += length
    return pieces


def columns(points: Sequence[object], kinds: Sequence[str]) -> list[list[int]]:
    return [[getattr(point, kind) for kind in kinds] for point in points]


def short(value: int) -> str:
    """For an axis, where 1,600,000 has no room."""
    size, suffix = (10**6, "M") if value >= 10**6 else (1000, "k") if value >= 1000 else (1, "")
    return f"{value / size:g}{suffix}"
