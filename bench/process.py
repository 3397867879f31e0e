"""Starting, watching and stopping the processes of a job."""

import ctypes
import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .model import BenchError, Library

TIME_LIMIT = 120

# The same choice as pin_thread in workloads/bench.c.
MEASURED_CORE = max(os.sched_getaffinity(0))
PARTNER_CORE = min(os.sched_getaffinity(0))


def environment(library: Library) -> dict[str, str]:
    """Built from nothing, so that no preload or backend switch of the caller's gets in."""
    return {
        "PATH": f"{os.environ['PATH']}:/usr/sbin",
        "LD_LIBRARY_PATH": str(library.directory),
        "BENCH_EXPECT": library.kind,
    }


def pinned(core: int, command: Sequence[str]) -> list[str]:
    return ["taskset", "-c", str(core), *command]


def output_of(command: Sequence[str], library: Library) -> str:
    try:
        done = subprocess.run(
            command,
            env=environment(library),
            capture_output=True,
            text=True,
            timeout=TIME_LIMIT,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(str(error)) from error
    if done.returncode != 0:
        raise BenchError(f"{' '.join(command)} ended with {done.returncode}: {done.stderr.strip()}")
    return done.stdout


@contextmanager
def running(
    command: Sequence[str], library: Library, stdout: int
) -> Iterator[subprocess.Popen[str]]:
    """A server, which has to outlive the block."""
    try:
        server = subprocess.Popen(command, env=environment(library), stdout=stdout, text=True)
    except OSError as error:
        raise BenchError(str(error)) from error
    with server:
        try:
            yield server
            if server.poll() is not None:
                raise BenchError(f"{' '.join(command)} ended with {server.returncode}")
        finally:
            server.kill()


def settled_cpu_ns(pid: int) -> int:
    """Another process's CPU clock is exact only while that process sleeps."""
    time.sleep(0.01)
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        raise BenchError(f"process {pid} has no CPU clock")
    return time.clock_gettime_ns(clock.value)


def check_mapped(pid: int, library: Library) -> None:
    """Every libevent or libev that the process has mapped must come from `library`."""
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    files = {Path(line.split(maxsplit=5)[-1]) for line in lines}
    mapped = {file for file in files if file.name.startswith(("libevent", "libev."))}
    wanted = {file.resolve() for file in library.directory.iterdir()}
    if not mapped or not mapped <= wanted:
        found = ", ".join(map(str, mapped)) or "no event library"
        raise BenchError(f"expected {library.kind}, but the server has mapped {found}")
