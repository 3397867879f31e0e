"""A 64-bit command and a 32-bit program, which links the static library under TEST_I686."""

# test-slow: needs the build of make check-i686

import os
from pathlib import Path
from unittest import SkipTest

from runner.processes import Host

from command._support import SUBJECTS, attempt, eventide, succeed


def program(host: Host) -> Path:
    if "TEST_I686" not in os.environ:
        raise SkipTest("make check-word-size runs this")
    prefix, binary = Path(os.environ["TEST_I686"]), host.directory / "idle"
    loader = (
        "-Wl,--dynamic-linker=/usr/i686-linux-gnu/lib/ld-linux.so.2,-rpath,/usr/i686-linux-gnu/lib"
    )
    sources = [SUBJECTS / "idle.c", prefix / "lib/libevent.a"]
    succeed(host, ["i686-linux-gnu-gcc", f"-I{prefix}/include", *sources, loader, "-o", binary])
    return binary


def test_the_live_view_says_that_it_cannot_read_the_process(host: Host) -> None:
    process = host.start([program(host)], None, offline=True)
    process.wait_for_output("running")
    for view in ("top", "stack", "watch", "metrics", "profile --pid"):
        done = attempt(host, [eventide(host), *view.split(), str(process.pid)])
        assert done.returncode != 0
        assert "another word size" in done.stderr, (view, done.stderr)


def test_run_says_that_it_does_not_serve_the_program(host: Host) -> None:
    process = host.start([eventide(host), "run", "--", program(host)], None, offline=True)
    process.wait_for_output("another architecture")


def test_check_refuses_the_program(host: Host) -> None:
    done = attempt(host, [eventide(host), "check", program(host)])
    assert done.returncode != 0
    assert "another architecture" in done.stdout + done.stderr, done
