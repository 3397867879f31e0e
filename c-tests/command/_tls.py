"""Programs with TLS libraries of all kinds, and what the library and the command make of them."""

import re
import subprocess
from pathlib import Path

from runner.processes import Host

from ._support import attempt, build, eventide


def flags(host: Host) -> list[str]:
    return [f"-L{host.prefix}/lib", "-levent_openssl", "-levent"]


def plug_in(host: Host, name: str, *more: str | Path) -> Path:
    shared = ["-DPLUG_IN", "-shared", "-fPIC"]
    return build(host, "tls_maker.c", *shared, *flags(host), *more, name=name)


def start(host: Host, *command: str | Path) -> subprocess.CompletedProcess[str]:
    return attempt(host, command, LD_LIBRARY_PATH=str(host.prefix / "lib"))


def libssls(done: subprocess.CompletedProcess[str]) -> set[str]:
    """The names of those that a subject had mapped, which must have run well on eventide."""
    assert (done.returncode, done.stderr) == (0, ""), done
    assert "/libevent_openssl-2.1.so.7\n" in done.stdout, "not our stand-in"
    return set(re.findall(r"/(libssl\S*)$", done.stdout, re.MULTILINE))


def is_served(host: Host, program: Path, *mapped: str) -> None:
    assert libssls(start(host, program)) >= set(mapped)
    checked = attempt(host, [eventide(host), "check", program])
    assert checked.returncode == 0, checked


def is_refused(host: Host, program: Path, file: str | Path, reason: str) -> None:
    done = attempt(host, [eventide(host), "run", "--", program])
    assert done.returncode == 1, done
    assert "/libevent_openssl-2.1.so.7\n" in done.stdout, "not our stand-in"
    assert f"{file}: eventide needs OpenSSL 1.1.1, 3 or 4" in done.stderr, done.stderr
    checked = attempt(host, [eventide(host), "check", program])
    assert checked.returncode == 1, checked
    assert reason.format(file) in checked.stdout, checked.stdout


def is_foreign(host: Host, program: Path, file: Path) -> None:
    is_refused(host, program, file, "with {}, which is not OpenSSL 1.1.1, 3 or 4")
