"""The method: contenders take turns, round after round, and the medians stand."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from .model import OURS, REFERENCE, Figures, Library, Result, Row, Trial

Round = dict[str, Figures]


@dataclass(frozen=True)
class Plan:
    """What runs as ours, against whom, and for how many rounds if not the trial's own."""

    library: Library
    peers: frozenset[str]
    rounds: int | None

    def is_enough(self, trial: Trial, rounds: int, seconds: float) -> bool:
        if self.rounds is not None:
            return rounds >= self.rounds
        return rounds >= trial.rounds and seconds >= trial.seconds


def run_trial(trial: Trial, plan: Plan, on_round: Callable[[int], None]) -> list[Round]:
    turns = [(OURS, trial.ours or trial.jobs[trial.native], plan.library)]
    turns += [(peer, job, REFERENCE) for peer, job in trial.jobs.items() if peer in plan.peers]
    rounds: list[Round] = []
    start = time.monotonic()
    while not plan.is_enough(trial, len(rounds), time.monotonic() - start):
        on_round(len(rounds) + 1)
        rounds.append({name: job.run(library) for name, job, library in turns})
        # Whoever ran before a peer now runs after it, so a drift in speed favours nobody.
        turns.reverse()
    return rounds


def summarise(row: Row, rounds: list[Round], machine: str) -> Result:
    series = {name: [each[name][row.figure] for each in rounds] for name in rounds[0]}
    ours = series[OURS]
    ratios = {
        peer: median(theirs / our for theirs, our in zip(values, ours, strict=True))
        for peer, values in series.items()
        # Memory that is left over can be nothing, which has no ratio.
        if peer != OURS and min(ours) > 0
    }
    values = {name: median(values) for name, values in series.items()}
    return Result(values, ratios, len(rounds), machine)
