"""Builds the programs in subjects/, runs the command, and reads its report."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from unittest import SkipTest

from runner.processes import LIMIT_S, Command, Host

SUBJECTS = Path(__file__).parent / "subjects"
LIBEVENT = ("-levent", "-levent_pthreads")

TIME = r"[\d.]+ [um]?s"
CALLBACK_ROW = re.compile(rf"^ *(\d+) +({TIME}) +{TIME} +({TIME})  (.+?)(?: \((\S+)\))?$", re.M)
LOOP_ROW = re.compile(
    rf"^ *(\d+) +(\d+) +\d+ +([\d.]+)% +(\d+) +(?:{TIME}|-) +({TIME}|-)  (.+)$", re.M
)


def eventide(host: Host) -> Path:
    path = host.prefix / "bin/eventide"
    if not path.exists():
        raise SkipTest(f"{host.prefix} holds only the libraries: `make command` adds the rest")
    return path


def attempt(
    host: Host, command: Command, *, seconds: float = LIMIT_S, **variables: str
) -> subprocess.CompletedProcess[str]:
    """Runs a command that may fail, in an environment that does not lead to eventide."""
    return subprocess.run(
        command,
        env=host.environment(None) | variables,
        cwd=host.directory,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=seconds,
        check=False,
    )


def succeed(
    host: Host, command: Command, *, seconds: float = LIMIT_S, **variables: str
) -> subprocess.CompletedProcess[str]:
    done = attempt(host, command, seconds=seconds, **variables)
    assert done.returncode == 0, f"{command} gave {done.returncode}: {done.stdout}{done.stderr}"
    return done


def build(host: Host, subject: str, *flags: str | Path, name: str = "") -> Path:
    """With the system's headers and libraries, unless `flags` lead elsewhere."""
    binary = host.directory / (name or Path(subject).stem)
    host.run(["cc", "-Wall", "-Wextra", "-Werror", SUBJECTS / subject, "-o", binary, *flags])
    return binary


def system_library(host: Host) -> Path:
    return Path(host.run(["cc", "-print-file-name=libevent-2.1.so.7"]).strip())


def milliseconds(text: str) -> float:
    if text == "-":
        return 0
    number, unit = text.split()
    return float(number) * {"us": 1e-3, "ms": 1, "s": 1e3}[unit]


@dataclass(frozen=True)
class Callback:
    calls: int
    total: float
    longest: float
    place: str


@dataclass(frozen=True)
class Loop:
    pid: int
    thread: int
    busy_percent: float
    timers: int
    most_late: float
    title: str


class Report:
    """The tables of `eventide profile`, with times in milliseconds."""

    def __init__(self, text: str) -> None:
        print(text)
        self.text = text
        self.callbacks = {
            name: Callback(int(calls), milliseconds(total), milliseconds(longest), place)
            for calls, total, longest, name, place in CALLBACK_ROW.findall(text)
        }
        self.loops = [
            Loop(int(pid), int(thread), float(busy), int(timers), milliseconds(late), title)
            for pid, thread, busy, timers, late, title in LOOP_ROW.findall(text)
        ]

    @property
    def calls(self) -> dict[str, int]:
        return {name: callback.calls for name, callback in self.callbacks.items()}
