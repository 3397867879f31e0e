"""The terms that the driver's parts share."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Protocol

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "bench"

OURS = "eventide"
PEERS = ("libevent", "libev", "libuv", "floor", "nginx")

Figures = dict[str, float]


class BenchError(Exception):
    """A program failed, or ran on the wrong library."""


@dataclass(frozen=True)
class Library:
    """A directory for the loader, and whose libraries a program must find there."""

    kind: str
    directory: Path


EVENTIDE = Library("eventide", ROOT / "build" / "release" / "lib")
REFERENCE = Library("reference", BUILD / "reference")


class Job(Protocol):
    """One run of one contender."""

    def run(self, library: Library) -> Figures: ...


@dataclass(frozen=True, eq=False)
class Trial:
    """The same work for each peer. Ours runs the first peer's job on our library, or else `ours`.

    Rows that read different figures from one trial share its runs.
    """

    jobs: Mapping[str, Job]
    rounds: int = 7
    seconds: float = 12
    ours: Job | None = None

    @property
    def native(self) -> str:
        return next(iter(self.jobs))


class Section(Enum):
    """The generated table or plot that shows a row."""

    LIBEVENT = "libevent"
    LIBEV = "libev"
    EVERYDAY = "everyday"
    PROGRAMS = "programs"
    PROFILING = "profiling"
    LOOKING = "looking"
    SCALE = "scale"
    FOOTPRINT = "footprint"


@dataclass(frozen=True)
class Row:
    """A figure of a trial. `targets` are least ratios by peer; `limit` caps our own figure."""

    name: str
    section: Section
    work: str
    trial: Trial
    targets: Mapping[str, float]
    figure: str = "ns"
    limit: float | None = None


@dataclass(frozen=True)
class Result:
    """A row's medians over its rounds: each contender's figure, and each peer's over ours."""

    values: Figures
    ratios: Figures
    rounds: int
    machine: str

    def holds(self, row: Row) -> bool | None:
        """Whether all that was measured meets the row's aims, or None if it has none."""
        checks = [
            self.ratios[peer] >= target
            for peer, target in row.targets.items()
            if peer in self.ratios
        ]
        if row.limit is not None:
            checks.append(self.values[OURS] <= row.limit)
        return all(checks) if checks else None
