"""Results as text: a line for the terminal, and Markdown tables."""

from collections.abc import Iterable, Sequence

from .model import OURS, PEERS, Result, Row, Section
from .results import Results
from .rows import ROWS, SCALED_OPERATIONS, SCALES, scale_row_name

MARKS = {True: "holds", False: "**short**", None: ""}


def number(value: float) -> str:
    """Three significant digits, or the whole number."""
    return f"{value:.0f}" if abs(value) >= 99.95 or value == 0 else f"{value:#.3g}"


def quantity(row: Row, value: float) -> str:
    if row.figure.endswith("percent"):
        return f"{number(value)}%"
    if row.figure == "bytes_each":
        return f"{value:.0f} B"
    step, units = (1000, ["ns", "µs", "ms"])
    if row.figure.endswith("bytes"):
        step, units = (1024, ["B", "KiB", "MiB"])
    while abs(value) >= step and len(units) > 1:
        value, units = value / step, units[1:]
    return f"{number(value)} {units[0]}"


def ratio(row: Row, result: Result, peer: str) -> str:
    if peer not in result.ratios:
        return ""
    value, target = result.ratios[peer], row.targets.get(peer)
    if target is None:
        return f"{value:.2f}"
    # A ratio just short of its target must not round up to it.
    shown = min(value, target - 0.01) if value < target else value
    return f"{shown:.2f} ({target:g})"


def line(row: Row, result: Result, marked: bool) -> str:
    mark = MARKS[result.holds(row)].strip("*") if marked else ""
    peers = [
        f"{peer} {quantity(row, result.values[peer])} x{ratio(row, result, peer) or '-'}"
        for peer in PEERS
        if peer in result.values
    ]
    ours = quantity(row, result.values[OURS])
    return f"{row.name:<24}{mark:<6}{ours:>9} | {' | '.join(peers)}"


def markdown(head: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    lines = [head, ["---"] * len(head), *body]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def measured(section: Section, results: Results) -> list[tuple[Row, Result]]:
    return [
        (row, results[row.name]) for row in ROWS if row.section is section and row.name in results
    ]


def peers_in(rows: Sequence[tuple[Row, Result]]) -> list[str]:
    return [peer for peer in PEERS if any(peer in result.values for _, result in rows)]


def values(row: Row, result: Result, contenders: Sequence[str]) -> list[str]:
    return [
        quantity(row, result.values[name]) if name in result.values else "" for name in contenders
    ]


def ratio_table(rows: Sequence[tuple[Row, Result]]) -> str:
    peers = peers_in(rows)
    body = [
        [
            f"`{row.name}`",
            row.work,
            *values(row, result, [OURS]),
            *(ratio(row, result, peer) for peer in peers),
            MARKS[result.holds(row)] or "none",
        ]
        for row, result in rows
    ]
    return markdown(["row", "work", OURS, *peers, "target"], body)


def program_table(rows: Sequence[tuple[Row, Result]]) -> str:
    body = [
        [
            f"`{row.name}`",
            row.work,
            *values(row, result, [OURS, row.trial.native]),
            ratio(row, result, row.trial.native),
        ]
        for row, result in rows
    ]
    return markdown(["row", "work", OURS, "reference", "ratio"], body)


def scale_table(rows: Sequence[tuple[Row, Result]]) -> str:
    contenders = [OURS, *peers_in(rows)]
    by_name = {row.name: values(row, result, contenders) for row, result in rows}
    names = [scale_row_name(op, scale) for op in SCALED_OPERATIONS for scale in SCALES]
    body = [[f"`{name}`", *by_name[name]] for name in names if name in by_name]
    return markdown(["row", *contenders], body)


def footprint_table(rows: Sequence[tuple[Row, Result]]) -> str:
    def bound(row: Row, result: Result) -> str:
        if row.limit is None:
            return ""
        return f"{quantity(row, row.limit)}: {MARKS[result.holds(row)]}"

    contenders = [OURS, *peers_in(rows)]
    body = [
        [f"`{row.name}`", row.work, *values(row, result, contenders), bound(row, result)]
        for row, result in rows
    ]
    return markdown(["row", "what", *contenders, "bound"], body)


def table(section: Section, results: Results) -> str:
    """Empty if none of the section's rows has been measured."""
    layouts = {
        Section.PROGRAMS: program_table,
        Section.PROFILING: program_table,
        Section.LOOKING: footprint_table,
        Section.SCALE: scale_table,
        Section.FOOTPRINT: footprint_table,
    }
    rows = measured(section, results)
    return layouts.get(section, ratio_table)(rows) if rows else ""
