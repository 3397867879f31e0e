"""Runs a command, and counts the processor time that it and its children use."""

import os
import subprocess
import tempfile
import threading
from collections.abc import Sequence

from .config import ROOT

# The harness limits each case. This only bounds a program that has its own main.
LIMIT_S = 7200


class _Meter(threading.local):
    seconds = 0.0


_meter = _Meter()


def cpu_seconds() -> float:
    """What the commands that this thread ran have used so far."""
    return _meter.seconds


def run(
    command: Sequence[str], environment: dict[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    with (
        tempfile.TemporaryFile("a+", errors="backslashreplace") as out,
        tempfile.TemporaryFile("a+", errors="backslashreplace") as err,
    ):
        process = subprocess.Popen(
            command, env=environment, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=out, stderr=err
        )
        watchdog = threading.Timer(LIMIT_S, process.kill)
        watchdog.start()
        _, status, usage = os.wait4(process.pid, 0)
        watchdog.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        _meter.seconds += usage.ru_utime + usage.ru_stime
        out.seek(0)
        err.seek(0)
        return subprocess.CompletedProcess(command, process.returncode, out.read(), err.read())
