"""Starts real programs on the library under test, and proves that they use it."""

import os
import pwd
import re
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from unittest import SkipTest

from . import libraries, network
from .config import ROOT, Backend, Mode

Command = Sequence[str | Path]
LIMIT_S = 30
EVENT_LIBRARY = re.compile(r"/\S*/libev(?:ent[\w.-]*)?\.so[\d.]*$", re.MULTILINE)


def wait_until(holds: Callable[[], object], what: str, seconds: float = LIMIT_S) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.02)


def needs_namespaces() -> None:
    """Skips a test that uses a fixed port or mounts, or could call out, unless it is isolated."""
    if network.MARK not in os.environ:
        raise SkipTest(network.REFUSAL)


def connect(port: int) -> socket.socket:
    return socket.create_connection(("127.0.0.1", port), timeout=LIMIT_S)


class Process:
    """A program that a test started. Its output goes to a file."""

    def __init__(self, popen: subprocess.Popen[bytes], log: Path) -> None:
        self.popen = popen
        self.pid = popen.pid
        self._log = log

    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def wait_for(self, holds: Callable[[], object], what: str) -> None:
        def holds_while_running() -> object:
            ended = self.popen.poll() is not None
            held = holds()
            assert held or not ended, f"exited with {self.popen.returncode} before {what}"
            return held

        wait_until(holds_while_running, what)

    def wait_for_output(self, text: str) -> None:
        self.wait_for(lambda: text in self.output(), f"the output {text!r}")

    def wait_for_port(self, port: int) -> None:
        """Waits until a TCP socket listens on `port`, without connecting to it."""
        listening = re.compile(rf":{port:04X} 0+:0000 0A ")
        tables = list(Path("/proc/net").glob("tcp*"))
        self.wait_for(lambda: any(listening.search(t.read_text()) for t in tables), f"port {port}")

    def stop(self, signum: int = signal.SIGTERM, status: int = 0) -> None:
        """Sends a signal, and requires an exit with `status`."""
        assert self.popen.poll() is None, f"had already exited with {self.popen.returncode}"
        self.popen.send_signal(signum)
        assert self.popen.wait(LIMIT_S) == status, f"exited with {self.popen.returncode}"


class Host:
    """A test's surroundings: an empty directory, and a network with loopback alone."""

    def __init__(self, mode: Mode, backend: Backend, prefix: Path, directory: Path) -> None:
        self.mode = mode
        self.backend = backend
        self.prefix = prefix
        self.directory = directory
        self.processes: list[Process] = []
        self.proved = False
        self._cleanup = ExitStack()
        self._lib = directory / "lib"
        # A copy, because a program that has given up root may be unable to read the checkout.
        if self.on_eventide:
            self._lib.mkdir()
            for library in (prefix / "lib").glob("*.so.*"):
                shutil.copy(library, self._lib)
        directory.chmod(0o1777)

    @property
    def on_eventide(self) -> bool:
        return self.mode is not Mode.REFERENCE

    def write(self, name: str, text: str) -> Path:
        path = self.directory / name
        path.write_text(text)
        return path

    def environment(self, soname: str | None = libraries.LIBEVENT) -> dict[str, str]:
        """Puts a program on the library under test; with no `soname`, on the system's."""
        environment = libraries.clean_environment() | {"HOME": str(self.directory)}
        environment["PATH"] += ":/usr/sbin"
        if soname is None:
            return environment
        if self.mode is Mode.PRELOAD:
            environment["LD_PRELOAD"] = str(self._lib / soname)
        elif self.mode is Mode.LINKED:
            environment["LD_LIBRARY_PATH"] = str(self._lib)
        return environment | self.backend.environment

    def start(
        self,
        command: Command,
        soname: str | None = libraries.LIBEVENT,
        *,
        unprivileged: bool = False,
        offline: bool = False,
        env: dict[str, str] | None = None,
    ) -> Process:
        """Starts a program that must stay in the foreground. It is killed when the test ends.

        It needs a network of its own unless it is `offline`: with no fixed port, calling nobody.
        """
        if not offline:
            needs_namespaces()
        nobody = pwd.getpwnam("nobody") if unprivileged and os.geteuid() == 0 else None
        log = self.directory / f"output-{len(self.processes)}"
        with log.open("wb") as output:
            popen = subprocess.Popen(
                command,
                env=self.environment(soname) | (env or {}),
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                user=nobody.pw_uid if nobody else None,
                group=nobody.pw_gid if nobody else None,
            )
        self._cleanup.callback(popen.wait)
        self._cleanup.callback(popen.kill)
        self.processes.append(Process(popen, log))
        return self.processes[-1]

    def run(self, command: Command, soname: str | None = None, *, stdin: str = "") -> str:
        """Runs a command that must succeed, by default on the system's libraries."""
        done = subprocess.run(
            command,
            env=self.environment(soname),
            cwd=self.directory,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=LIMIT_S,
            check=False,
        )
        assert done.returncode == 0, f"{command} gave {done.returncode}: {done.stdout}{done.stderr}"
        return done.stdout

    def compile(self, source: str, *libs: str) -> Path:
        """Builds a C file of the project, with our headers in linked mode and else Debian's."""
        binary = self.directory / Path(source).stem
        ours = [f"-I{self.prefix}/include", f"-L{self.prefix}/lib"]
        flags = ["-Wall", "-Wextra", "-Werror", *(ours if self.mode is Mode.LINKED else [])]
        self.run(["cc", *flags, ROOT / source, "-o", binary, *libs])
        return binary

    def prove_library(self, pid: int, soname: str = libraries.LIBEVENT) -> None:
        """Shows from /proc that the running process `pid` is served by the intended library."""
        mapped = {Path(p) for p in EVENT_LIBRARY.findall(Path(f"/proc/{pid}/maps").read_text())}
        others = {path for path in mapped if path.parent != self._lib}
        self.proved = True
        if not self.on_eventide:
            assert mapped, "no event library is mapped"
            assert mapped == others, f"eventide is mapped: {mapped}"
            return
        assert self._lib / soname in mapped, f"eventide is not among {mapped}"
        assert self.mode is Mode.PRELOAD or not others, f"the system's is mapped too: {others}"
        # A preloaded library comes first, so the others serve only what it lacks.
        theirs = {name for path in others for name in _symbols(path, "--defined-only")}
        imported = _symbols(Path(f"/proc/{pid}/exe"), "--undefined-only")
        missed = (imported & theirs) - _symbols(self._lib / soname, "--defined-only")
        assert not missed, f"the system's library serves {sorted(missed)}"

    def defer(self, function: Callable[..., object], *arguments: object) -> None:
        """Calls `function` when the test ends."""
        self._cleanup.callback(function, *arguments)

    def close(self) -> None:
        self._cleanup.close()


def _symbols(path: Path, which: str) -> set[str]:
    return set(subprocess.check_output(["nm", "-Dj", which, path], text=True).split())
