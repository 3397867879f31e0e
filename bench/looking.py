"""Jobs that give what the probe costs: eventide against itself, with it and without."""

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from subprocess import DEVNULL

from .model import BUILD, EVENTIDE, ROOT, BenchError, Figures, Job, Library
from .process import PARTNER_CORE, pinned, running
from .programs import Memcached

COMMAND = str(EVENTIDE.directory.parent / "bin/eventide")


@cache
def without_probe() -> Library:
    """Built when it is first needed, since that takes as long as the library itself."""
    if subprocess.run(["make", "-s", "bench-no-probe"], cwd=ROOT, check=False).returncode != 0:
        raise BenchError("the library without its probe did not build")
    return Library("eventide", BUILD / "no-probe/build/release/lib")


def extra(plain: Callable[[], Figures], costly: Callable[[], Figures]) -> Figures:
    """In an order in which a drift in speed cancels out."""
    first, second, third, last = (run()["ns"] for run in (plain, costly, costly, plain))
    more = second + third - first - last
    return {"ns": more / 2, "percent": 100 * more / (first + last)}


@dataclass(frozen=True)
class Unwatched:
    job: Job

    def run(self, library: Library) -> Figures:
        return extra(lambda: self.job.run(without_probe()), lambda: self.job.run(library))


def settle() -> Iterator[None]:
    """The command needs this time to attach. The run without it rests as long."""
    time.sleep(0.2)
    yield


@dataclass(frozen=True)
class Watched:
    """memcached while a command looks at it from the load's core. `words` come before the id."""

    words: str

    @contextmanager
    def look(self, pid: int) -> Iterator[None]:
        command = pinned(PARTNER_CORE, [COMMAND, *self.words.split(), str(pid)])
        with running(command, EVENTIDE, stdout=DEVNULL):
            yield from settle()

    def run(self, library: Library) -> Figures:
        alone, watched = Memcached(contextmanager(lambda _: settle())), Memcached(self.look)
        return extra(lambda: alone.run(library), lambda: watched.run(library))
