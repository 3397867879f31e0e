"""results.json: the current figures, one row on each line."""

import json
from dataclasses import asdict
from pathlib import Path

from .model import Result
from .rows import ROWS

Results = dict[str, Result]


def load(path: Path) -> Results:
    if not path.exists():
        return {}
    stored = json.loads(path.read_text())
    return {name: Result(**fields) for name, fields in stored.items()}


def save(path: Path, results: Results) -> None:
    """Keeps the catalogue's order, and drops rows that have left it."""
    lines = []
    for row in ROWS:
        if row.name in results:
            fields = asdict(results[row.name])
            for key in ("values", "ratios"):
                fields[key] = {name: round(x, 4) for name, x in fields[key].items()}
            lines.append(f"{json.dumps(row.name)}: {json.dumps(fields)}")
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
