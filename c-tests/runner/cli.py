"""The command line, and the pool that runs the jobs."""

import argparse
import os
import shlex
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from . import execute, metered, sources
from .build import Builder
from .config import ROOT, TOOLS, Backend, Mode, Settings
from .results import Cost, Result, Tally


def _modes(text: str) -> list[Mode]:
    return list(Mode) if text == "all" else [Mode(name) for name in text.split(",")]


def _backends(text: str) -> list[Backend]:
    return list(Backend) if text == "all" else [Backend(name) for name in text.split(",")]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="c-tests/run", epilog="CC, CXX, CFLAGS and LDFLAGS are read from the environment."
    )
    add = parser.add_argument
    add("filters", nargs="*", metavar="AREA[/FILE][:CASE]", help="globs; CASE is part of a name")
    add("-p", "--prefix", type=Path, default=ROOT / "build/release", help="holds lib and include")
    add("-m", "--mode", type=_modes, default="linked", help="linked,preload,reference,valgrind|all")
    add("-b", "--backend", type=_backends, default="epoll", help="epoll,poll,select|all")
    add("-j", "--jobs", type=int, default=2 * len(os.sched_getaffinity(0)), help="files at a time")
    add("-v", "--verbose", action="store_true", help="show every case, its time and its output")
    add("-q", "--quiet", action="store_true", help="show only the files in which a case failed")
    add("--sweeps", action="store_true", help="only the files that hold a sweep")
    add("--no-programs", action="store_true", help="leave out the real programs and the command")
    add("--slow", action="store_true", help="also the files that are marked as slow")
    add("--exhaustive", action="store_true", help="leave no run out of any sweep")
    add("--tool", choices=TOOLS, help="what the tests are built or wrapped for")
    add("--wrapper", default="", help="a command to run each test under")
    return parser


def _settings(arguments: argparse.Namespace) -> Settings:
    def words(variable: str, default: str) -> tuple[str, ...]:
        return tuple(shlex.split(os.environ.get(variable, default)))

    return Settings(
        prefix=arguments.prefix.resolve(),
        cache=ROOT / "build/c-tests",
        cc=words("CC", "cc"),
        cxx=words("CXX", "c++"),
        cflags=words("CFLAGS", ""),
        ldflags=words("LDFLAGS", ""),
        tool=arguments.tool,
        wrapper=tuple(shlex.split(arguments.wrapper)),
        exhaustive=arguments.exhaustive,
        verbose=arguments.verbose,
    )


def _jobs(arguments: argparse.Namespace) -> list[execute.Job]:
    chosen = sources.select(arguments.filters)
    jobs = [
        execute.Job(source, tuple(cases), mode, backend)
        for backend in arguments.backend
        for mode in arguments.mode
        for source, cases in chosen
        if source.has_sweeps or not arguments.sweeps
        if arguments.tool not in source.skips
        if not (arguments.no_programs and source.is_program)
        if arguments.slow or not source.is_slow
        # Valgrind is slow, and how the library is loaded cannot matter to a backend.
        if mode not in (Mode.VALGRIND, Mode.PRELOAD) or backend is arguments.backend[0]
    ]
    return [job for job in jobs if job.applies]


def main() -> int:
    parser = _parser()
    arguments = parser.parse_intermixed_args()
    settings = _settings(arguments)
    if arguments.mode != [Mode.REFERENCE] and not (settings.prefix / "lib").is_dir():
        parser.error(f"{settings.prefix}/lib does not exist: run make, or give --prefix")
    builder, tally = Builder(settings), Tally(verbose=settings.verbose, quiet=arguments.quiet)

    def timed(job: execute.Job) -> tuple[str, list[Result], Cost]:
        started, used = time.monotonic(), metered.cpu_seconds()
        results = execute.run(job, builder, settings)
        return job.title, results, Cost(time.monotonic() - started, metered.cpu_seconds() - used)

    pool = ThreadPoolExecutor(arguments.jobs)
    try:
        for future in as_completed([pool.submit(timed, job) for job in _jobs(arguments)]):
            tally.add(*future.result())
    finally:
        pool.shutdown(cancel_futures=True)
    return tally.finish()
