"""The two plots. Each is empty until one of its rows has been measured."""

from . import svg
from .model import OURS, Section
from .results import Results
from .rows import LOOPS, SCALED_OPERATIONS, SCALES, scale_row_name
from .tables import measured

WIDTH = 800
TIMES = "\N{MULTIPLICATION SIGN}"


def ratios(results: Results) -> str:
    """A bar for each row, against the library that eventide stands in for there."""
    bars = [
        (row.name, row.trial.native, result.ratios[row.trial.native])
        for section in (Section.LIBEVENT, Section.LIBEV, Section.PROGRAMS)
        for row, result in measured(section, results)
        if row.trial.ours is None and row.trial.native in result.ratios
    ]
    if not bars:
        return ""
    top, pitch = 80, 20
    bottom = top + pitch * len(bars)
    values = [value for _, _, value in bars]
    low, high = min(0.9, min(values) / 1.25), max(2, max(values) * 1.1)
    axis = svg.LogAxis(low, high, 180, WIDTH - 60)
    even = axis.at(1)

    shapes = [svg.text(20, 46, "Reference:", fill=svg.FAINT)]
    shapes += svg.legend(100, 46, ("libevent", "libev"))
    for tick in axis.ticks():
        x = axis.at(tick)
        shapes.append(svg.path([(x, top - 12), (x, bottom - 8)], svg.GRID))
        shapes.append(svg.text(x, bottom + 4, f"{tick:g}{TIMES}", "middle", svg.FAINT))
    for i, (name, peer, value) in enumerate(bars):
        x, y = axis.at(value), top + pitch * i
        shapes.append(svg.text(axis.start - 10, y, name, "end"))
        shapes.append(svg.path([(even, y), (x, y)], svg.COLOURS[peer], 13))
        shapes.append(svg.text(max(x, even) + 6, y, f"{value:.2f}{TIMES}"))
    shapes.append(svg.path([(even, top - 12), (even, bottom - 8)], svg.INK))
    title = "The reference's cost over eventide's (log scale, higher is better)"
    return svg.document(WIDTH, bottom + 24, title, shapes)


def growth_panel(
    title: str, points: dict[str, dict[str, float]], across: svg.LogAxis, up: svg.LogAxis
) -> list[str]:
    middle = (across.start + across.end) / 2
    shapes = [
        svg.text(middle, up.end - 14, title, "middle"),
        svg.text(middle, up.start + 34, "timers in the loop", "middle", svg.FAINT),
    ]
    for tick in up.ticks():
        y = up.at(tick)
        shapes.append(svg.path([(across.start, y), (across.end, y)], svg.GRID))
        shapes.append(svg.text(across.start - 10, y, f"{tick:g}", "end", svg.FAINT))
    for scale, count in SCALES.items():
        shapes.append(svg.text(across.at(count), up.start + 14, scale, "middle", svg.FAINT))
    for name in (*LOOPS, OURS):
        line = [
            (across.at(SCALES[scale]), up.at(values[name]))
            for scale, values in points.items()
            if name in values
        ]
        shapes.append(svg.path(line, svg.COLOURS[name], 3 if name == OURS else 1.5))
        shapes += [svg.dot(x, y, svg.COLOURS[name]) for x, y in line]
    return shapes


def growth(results: Results) -> str:
    """Time for an operation by the number of timers: a panel for each operation."""
    rows = measured(Section.SCALE, results)
    times = [time for _, result in rows for time in result.values.values()]
    if not times:
        return ""
    up = svg.LogAxis(min(times) / 1.3, max(times) * 1.3, 350, 95)
    shapes = svg.legend(20, 46, (OURS, *LOOPS))
    for i, (operation, work) in enumerate(SCALED_OPERATIONS.items()):
        left = 65 + i * (WIDTH // 2 - 10)
        across = svg.LogAxis(min(SCALES.values()), max(SCALES.values()), left, left + 310)
        points = {
            scale: results[name].values
            for scale in SCALES
            if (name := scale_row_name(operation, scale)) in results
        }
        shapes += growth_panel(work, points, across, up)
    title = "CPU nanoseconds for one timer operation (log scales, lower is better)"
    return svg.document(WIDTH, 400, title, shapes)
