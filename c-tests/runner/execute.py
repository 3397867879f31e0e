"""Runs one test file in one mode on one backend."""

import difflib
import functools
import itertools
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from . import libraries, metered, network
from .build import Builder, BuildError
from .config import TESTS, Backend, Mode, Settings
from .results import Result
from .sources import Source

VALGRIND = (
    *("valgrind", "--quiet", "--error-exitcode=99", "--fair-sched=yes", "--vgdb=no"),
    *("--leak-check=full", "--show-leak-kinds=definite", "--errors-for-leak-kinds=definite"),
    # These only save time: most of it goes into starting, translating and exiting.
    *("--read-inline-info=no", "--vex-guest-chase=no", "--run-libc-freeres=no"),
)
VERDICT = re.compile(r"^=== (ok|FAIL|skip|differs) (\w+) (\d+) (.*)\n", re.MULTILINE)


@dataclass(frozen=True)
class Job:
    source: Source
    cases: tuple[str, ...]
    mode: Mode
    backend: Backend

    @property
    def title(self) -> str:
        return f"{self.source.name} [{self.mode.value}, {self.backend.value}]"

    @property
    def applies(self) -> bool:
        backends = self.source.backends or [self.backend.value]
        return self.backend.value in backends and self.mode.value not in self.source.skips


def run(job: Job, builder: Builder, settings: Settings) -> list[Result]:
    try:
        results = _execute(job, builder, settings)
        if job.source.is_trace:
            # In reference mode this shows that the trace repeats.
            traces = _traces(replace(job, mode=Mode.REFERENCE), builder, settings)
            # Under valgrind a trace may stop after fewer seeds.
            whole = job.mode is not Mode.VALGRIND
            results = [_compared(r, traces.get(r.name, ""), whole=whole) for r in results]
    except BuildError as error:
        return [Result("build", "FAIL", output="\n".join(str(error).splitlines()[:60]))]
    return results


@functools.cache
def _traces(job: Job, builder: Builder, settings: Settings) -> dict[str, str]:
    return {result.name: result.output for result in _execute(job, builder, settings)}


def _program_command(job: Job, settings: Settings) -> list[str]:
    python = ["env", f"PYTHONPATH={TESTS}", sys.executable, "-m", "runner.program_main"]
    arguments = [str(job.source.path), job.mode.value, job.backend.value, str(settings.prefix)]
    return [*python, *arguments]


def _test_command(job: Job, builder: Builder, settings: Settings) -> list[str]:
    binary = builder.binary(job.source, our_headers=job.mode.uses_our_headers)
    wrapper = VALGRIND if job.mode is Mode.VALGRIND else settings.wrapper
    verbose = ["--verbose"] if settings.verbose and not job.source.is_trace else []
    return [*wrapper, str(binary), *verbose]


def _execute(job: Job, builder: Builder, settings: Settings) -> list[Result]:
    if job.source.is_program:
        command, environment = _program_command(job, settings), libraries.clean_environment()
    else:
        command = _test_command(job, builder, settings)
        environment = _environment(job, builder, settings)
    return _parse(metered.run([*network.isolation(), *command, *job.cases], environment))


def _parse(done: subprocess.CompletedProcess[str]) -> list[Result]:
    results, start = [], 0
    for line in VERDICT.finditer(done.stdout):
        verdict, name, milliseconds, reason = line.groups()
        output = done.stdout[start : line.start()]
        if verdict == "FAIL":
            output += done.stderr
        results.append(Result(name, verdict, reason, output, int(milliseconds)))
        start = line.end()
    rest = done.stdout[start:]
    if done.returncode != 0 and not any(result.failed for result in results):
        results.append(Result("main", "FAIL", f"status {done.returncode}", rest + done.stderr))
    elif rest and not results:
        results.append(Result("main", "ok", output=rest))
    return results


def _environment(job: Job, builder: Builder, settings: Settings) -> dict[str, str]:
    soname = libraries.LIBEV if job.source.is_libev else libraries.LIBEVENT
    find = libraries.reference if job.mode is Mode.REFERENCE else libraries.ours
    library = str(find(settings, soname))
    environment = libraries.clean_environment() | job.backend.environment
    environment |= {"TEST_LIBRARY": library, "TEST_PREFIX": str(settings.prefix)}
    if job.mode is Mode.PRELOAD:
        environment["LD_PRELOAD"] = library
    if job.mode is Mode.REFERENCE and settings.wrapper:
        # An emulator's loader would find it under a path of its own.
        environment["LD_LIBRARY_PATH"] = str(Path(library).parent)
    if job.mode is Mode.REFERENCE:
        # Its leaks are not ours to report, and would end up in its traces.
        environment["ASAN_OPTIONS"] = "detect_leaks=0"
    if settings.tool:
        environment["TEST_TOOL"] = settings.tool
    if job.mode is Mode.VALGRIND or settings.tool:
        environment.setdefault("TEST_SLOWDOWN", "5")
    if settings.prefix.name == "dev":
        environment["TEST_UNOPTIMISED"] = "1"
    if settings.exhaustive:
        environment["TEST_EXHAUSTIVE"] = "1"
    if job.source.has_peers:
        peer = builder.binary(job.source, our_headers=False)
        environment["TEST_PEER_COMMAND"] = shlex.join(["exec", *settings.wrapper, str(peer)])
    return environment


def _compared(result: Result, wanted: str, *, whole: bool) -> Result:
    if result.output and not whole:
        wanted = wanted[: len(result.output)]
    if result.verdict != "ok" or result.output == wanted:
        return result if result.failed else replace(result, output="")
    theirs, ours = wanted.splitlines(), result.output.splitlines()
    pairs = enumerate(itertools.zip_longest(theirs, ours))
    first = next((index for index, (a, b) in pairs if a != b), 0)
    window = slice(max(0, first - 25), first + 8)
    lines = difflib.unified_diff(
        theirs[window], ours[window], "reference", "now", n=25, lineterm=""
    )
    reason = f"the trace leaves the reference's at line {first + 1}"
    return replace(result, verdict="FAIL", reason=reason, output="\n".join(lines))
