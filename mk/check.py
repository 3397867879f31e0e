"""Runs every check in two lanes side by side, and adds up their results for `make check`."""

import os
import re
import subprocess
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

LOGS = Path("build/check")
# The last line of our own runners, and the summary of each of cargo's test programs.
COUNTS = re.compile(
    r"^(?:test result: \w+\. )?(\d+) passed[,;] (\d+) failed(?:[,;] (\d+) (?:skipped|ignored))?",
    re.MULTILINE,
)
SKIPS = re.compile(r"^\d+ skipped: .*\n", re.MULTILINE)
# What the C runner prints for a file in which nothing failed.
UNEVENTFUL = re.compile(r"^\S+ \[\w+, \w+\]: (?!.*FAIL).*\n", re.MULTILINE)


@dataclass(frozen=True)
class Count:
    passed: int
    failed: int
    skipped: int = 0


def run(target: str, *options: str) -> Count:
    """Makes one target. One that counts nothing itself counts as one check."""
    log, started = LOGS / f"{target}.log", time.monotonic()
    print(f"{target}: started, writing to {log}", flush=True)
    with log.open("w") as output:
        command = [os.environ.get("MAKE", "make"), "--no-print-directory", *options, target]
        make = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(make.pid, 0)
        make.returncode = os.waitstatus_to_exitcode(status)
    text = log.read_text(errors="replace")
    found = COUNTS.findall(text)
    passed = sum(int(count) for count, _, _ in found) if found else int(status == 0)
    failed = max(sum(int(count) for _, count, _ in found), int(status != 0))
    skipped = sum(int(count or 0) for _, _, count in found)
    details = UNEVENTFUL.sub("", text) if failed else "".join(SKIPS.findall(text))
    spent = f"{time.monotonic() - started:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} of CPU"
    print(f"{details}{target}: {passed} ok, {failed} not ok ({spent})", flush=True)
    return Count(passed, failed, skipped)


def after(build: Future[Count], target: str) -> Count:
    """Makes a target that needs the libraries, without building them again."""
    return Count(0, 0) if build.result().failed else run(target, "--old-file=all")


def main() -> int:
    LOGS.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(1) as release, ThreadPoolExecutor(1) as debug:
        build = release.submit(run, "all")
        steps = [
            build,
            release.submit(after, build, "test-c"),
            release.submit(after, build, "test-memory"),
            *(debug.submit(run, target) for target in ("lint-scripts", "test-rust", "lint-rust")),
            debug.submit(after, build, "test-abi"),
        ]
    counts = [step.result() for step in steps]
    failed = sum(count.failed for count in counts)
    skipped = sum(count.skipped for count in counts)
    print(f"{sum(count.passed for count in counts)} passed, {failed} failed, {skipped} skipped")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
