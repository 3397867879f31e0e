"""The few SVG shapes that the plots are made of."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape

from .model import OURS

INK, FAINT, GRID = "#1f2328", "#656d76", "#e1e4e8"
# From the Okabe-Ito palette, which stays distinct under colour blindness.
COLOURS = {OURS: "#d55e00", "libevent": "#0072b2", "libev": "#009e73", "libuv": "#cc79a7"}


@dataclass(frozen=True)
class LogAxis:
    """Puts the values from `low` to `high` on the pixels from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    def at(self, value: float) -> float:
        share = math.log(value / self.low) / math.log(self.high / self.low)
        return self.start + share * (self.end - self.start)

    def ticks(self) -> list[float]:
        steps = (step * 10.0**power for power in range(-2, 7) for step in (1, 2, 5))
        return [tick for tick in steps if self.low <= tick <= self.high]


def text(x: float, y: float, words: str, anchor: str = "start", fill: str = INK) -> str:
    place = f'x="{x:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{fill}">{escape(words)}</text>'


def heading(x: float, y: float, words: str) -> str:
    return f'<g font-size="14" font-weight="bold">{text(x, y, words)}</g>'


def path(points: Iterable[tuple[float, float]], colour: str, width: float = 1) -> str:
    listed = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    stroke = f'stroke="{colour}" stroke-width="{width}"'
    return f'<polyline points="{listed}" fill="none" {stroke}/>'


def dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" fill="{colour}"/>'


def legend(x: float, y: float, names: Iterable[str]) -> list[str]:
    return [
        dot(x + 90 * i + 4, y, COLOURS[name]) + text(x + 90 * i + 14, y, name)
        for i, name in enumerate(names)
    ]


def document(width: int, height: int, title: str, shapes: Iterable[str]) -> str:
    """On white, so that it reads on a dark page too."""
    size = f'width="{width}" height="{height}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {height}"'
        + ' font-family="sans-serif" font-size="12">',
        f"<title>{escape(title)}</title>",
        f'<rect {size} fill="white"/>',
        heading(20, 22, title),
        *shapes,
        "</svg>\n",
    ]
    return "\n".join(lines)
