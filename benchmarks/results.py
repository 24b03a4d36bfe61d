"""What a benchmark reports, and how it is shown."""

from collections.abc import Iterable
from typing import NamedTuple
from xml.sax.saxutils import escape


class Result(NamedTuple):
    """Without `against`, the target bounds `value` itself. With it, the target bounds `value / baseline`."""

    name: str
    value: float
    unit: str
    against: str | None = None
    baseline: float | None = None
    at_least: float | None = None
    at_most: float | None = None

    @property
    def figure(self) -> float:
        return self.value if self.baseline is None else self.value / self.baseline

    @property
    def met(self) -> bool:
        too_low = self.at_least is not None and self.figure < self.at_least
        return not too_low and (self.at_most is None or self.figure <= self.at_most)

    @property
    def target(self) -> str:
        suffix = f" {self.unit}" if self.baseline is None else "x"
        bounds = (("≥", self.at_least), ("≤", self.at_most))
        return " ".join(f"{sign} {bound:,g}{suffix}" for sign, bound in bounds if bound is not None)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


HEADER = "| Measurement | Result | Compared with | Ratio | Target |\n|---|--:|---|--:|---|"


def row(result: Result) -> str:
    compared = ratio = ""
    if result.baseline is not None:
        compared, ratio = f"{result.against}: {number(result.baseline)}", f"{number(result.figure)}x"
    target = result.target + ("" if result.met else " **missed**")
    return f"| {result.name} | {number(result.value)} {result.unit} | {compared} | {ratio} | {target} |"


def chart(results: Iterable[Result]) -> str:
    """Our rate as a multiple of the fastest peer's, as an SVG that reads on light and dark pages."""
    shown = [result for result in results if result.unit == "items/s" and result.baseline]
    left, step, width = 330, 28, 760
    scale = (width - left - 60) / max(result.figure for result in shown)
    bottom = len(shown) * step + 8
    parts = [
        f'<text x="{left - 10}" y="{index * step + 22}" text-anchor="end">{escape(result.name)}</text>'
        f'<rect x="{left}" y="{index * step + 8}" width="{result.figure * scale:.0f}" height="20" rx="3" fill="#3b82f6"/>'
        f'<text x="{left + result.figure * scale + 6:.0f}" y="{index * step + 22}">{result.figure:.1f}x</text>'
        for index, result in enumerate(shown)
    ]
    peer = left + scale
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 26}" font-family="sans-serif" '
            'font-size="13" fill="#768390">',
            *parts,
            f'<path d="M{peer:.0f} 2V{bottom + 4}" stroke="#f59e0b" stroke-width="2"/>',
            f'<text x="{peer:.0f}" y="{bottom + 20}" text-anchor="middle">the fastest peer</text></svg>\n',
        ]
    )
