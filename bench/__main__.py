"""Runs the benchmarks, and records a run that followed the whole method."""

import argparse
import sys
import time
from functools import partial

from . import machine, page, results, tables
from .measure import Plan, run_trial, summarise
from .model import BUILD, EVENTIDE, PEERS, REFERENCE, ROOT, BenchError, Row, Trial
from .results import Results
from .rows import ROWS

RECORD = ROOT / "bench" / "results.json"
PREVIEW = BUILD / "preview"


def parse_arguments() -> tuple[list[Row], Plan]:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    parser.add_argument("filters", nargs="*", help="parts of row names (default: all)")
    parser.add_argument("--rounds", type=int, help="run only this many rounds")
    parser.add_argument("--peers", default=" ".join(PEERS), help="run only these peers")
    parser.add_argument("--noise", action="store_true", help="run the reference as ours")
    options = parser.parse_args()

    filters = " ".join(options.filters).replace(",", " ").split() or [""]
    for part in filters:
        if not any(part in row.name for row in ROWS):
            names = " ".join(row.name for row in ROWS)
            parser.error(f"no row's name contains {part!r}. The rows are: {names}")
    peers = frozenset(options.peers.replace(",", " ").split())
    if not peers <= set(PEERS):
        parser.error(f"the peers are: {' '.join(PEERS)}")
    if options.rounds is not None and options.rounds < 1:
        parser.error("--rounds must be at least 1")
    rows = [row for row in ROWS if any(part in row.name for part in filters)]
    return rows, Plan(REFERENCE if options.noise else EVENTIDE, peers, options.rounds)


def show_progress(label: str, round_number: int) -> None:
    if sys.stderr.isatty():
        print(f"{label}: round {round_number}\033[K", end="\r", file=sys.stderr)


def run(rows: list[Row], plan: Plan, measured: Results) -> list[str]:
    """Fills `measured` as it goes, and returns the rows whose programs failed."""
    trials: dict[Trial, list[Row]] = {}
    for row in rows:
        trials.setdefault(row.trial, []).append(row)
    host, start = machine.describe(), time.monotonic()
    failed = []
    print("Each row: our cost | a peer's cost, x that over ours (target)", flush=True)
    for place, (trial, sharing) in enumerate(trials.items(), 1):
        counter = f"[{place:2}/{len(trials)}]"
        progress = partial(show_progress, f"{counter} {sharing[0].name}")
        try:
            rounds = run_trial(trial, plan, progress)
        except BenchError as error:
            print(f"{counter} {sharing[0].name} FAILED: {error}", flush=True)
            failed += [row.name for row in sharing]
            continue
        minutes, seconds = divmod(int(time.monotonic() - start), 60)
        for row in sharing:
            measured[row.name] = summarise(row, rounds, host)
            line = tables.line(row, measured[row.name], plan.library is EVENTIDE)
            print(f"{counter} {minutes:2}:{seconds:02} {line}", flush=True)
    return failed


def publish(plan: Plan, measured: Results) -> None:
    if plan == Plan(EVENTIDE, frozenset(PEERS), rounds=None):
        results.save(RECORD, results.load(RECORD) | measured)
        directory, shown = page.PAGE.parent, results.load(RECORD)
    else:
        PREVIEW.mkdir(exist_ok=True)
        directory, shown = PREVIEW, measured
    page.write(directory, shown)
    print(f"Wrote {(directory / page.PAGE.name).relative_to(ROOT)}")


def main() -> int:
    rows, plan = parse_arguments()
    measured: Results = {}
    try:
        failed = run(rows, plan, measured)
    except KeyboardInterrupt:
        return 130
    finally:
        if measured:
            publish(plan, measured)
    if plan.library is EVENTIDE:
        marks = [measured[row.name].holds(row) for row in rows if row.name in measured]
        print(f"Targets: {marks.count(True)} hold, {marks.count(False)} short")
    if failed:
        print(f"Failed: {' '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
