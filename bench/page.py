"""Fills the generated parts of docs/performance.md, and writes its plots."""

import re
from pathlib import Path

from . import plots, tables
from .model import ROOT, Section
from .results import Results

PAGE = ROOT / "docs" / "performance.md"
GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
PLOTS = {
    "ratios": (plots.ratios, "The reference's cost over eventide's, for each row"),
    "growth": (plots.growth, "Time for a timer operation, by the number of timers"),
}


def machines(results: Results) -> str:
    rows: dict[str, list[str]] = {}
    for name, result in results.items():
        rows.setdefault(result.machine, []).append(f"`{name}`")
    if not rows:
        return "No figures are recorded yet: `make bench` measures and writes them."
    usual, *others = sorted(rows, key=lambda machine: -len(rows[machine]))
    lines = [f"Measured on: {usual}."]
    lines += [f"But {', '.join(rows[other])} on: {other}." for other in others]
    return "\n".join(lines)


def write(directory: Path, results: Results) -> None:
    parts = {section.value: tables.table(section, results) for section in Section}
    parts["machine"] = machines(results)
    for name, (draw, caption) in PLOTS.items():
        parts[name] = ""
        if picture := draw(results):
            (directory / "plots").mkdir(exist_ok=True)
            (directory / "plots" / f"{name}.svg").write_text(picture)
            parts[name] = f"![{caption}](plots/{name}.svg)"

    def fill(match: re.Match[str]) -> str:
        part = parts[match[2]]
        return match[1] + (f"\n{part}\n\n" if part else "") + match[3]

    (directory / PAGE.name).write_text(GENERATED.sub(fill, PAGE.read_text()))
