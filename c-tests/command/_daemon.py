"""Starts subjects/daemon.c on eventide, gives it orders, and looks into it."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path
from typing import Any
from unittest import SkipTest

from runner.processes import Command, Host, Process, wait_until

from command._support import LIBEVENT, attempt, build, eventide, succeed

WITHOUT_FRAME_POINTERS = ("-O2", "-fomit-frame-pointer")


def needs_stacks() -> None:
    if os.uname().machine != "x86_64":
        raise SkipTest("stacks are unwound only on x86-64")


def needs_sampling(host: Host) -> None:
    needs_stacks()
    tried = attempt(host, [eventide(host), "profile", "--flamegraph", "/dev/null", "--", "true"])
    if "cannot sample" in tried.stderr:
        raise SkipTest(tried.stderr.strip())


class Daemon:
    """Its environment holds nothing of eventide's but the search path, unless `env` adds more."""

    def __init__(
        self,
        host: Host,
        *threads: str,
        program: Path | None = None,
        wrapper: Command = (),
        env: dict[str, str] | None = None,
    ) -> None:
        self.host = host
        self.program = program or build(host, "daemon.c", "-g", *LIBEVENT)
        self._orders = host.directory / f"orders-{len(host.processes)}"
        os.mkfifo(self._orders)
        self._orders.chmod(0o666)
        command = [*wrapper, self.program, self._orders, *threads]
        self.process = host.start(command, offline=True, env=env)
        self.pid = self.process.pid
        self.tell(".")

    def send(self, letter: str) -> None:
        fifo = os.open(self._orders, os.O_RDWR)
        os.write(fifo, letter.encode())
        self.host.defer(os.close, fifo)

    def _until_it_says(self, letter: str, text: str) -> None:
        before = self.process.output().count(text)
        self.send(letter)
        self.process.wait_for(lambda: self.process.output().count(text) > before, text)

    def tell(self, letter: str) -> None:
        self._until_it_says(letter, f"[{letter}]")

    def stall(self, letter: str) -> None:
        self._until_it_says(letter, "stalling")

    def release(self) -> None:
        os.kill(self.pid, signal.SIGUSR1)
        self.tell(".")

    def words(self, verb: str, *options: str) -> list[str | Path]:
        pid = ["--pid", str(self.pid)] if verb == "profile" else [str(self.pid)]
        return [eventide(self.host), verb, *pid, *options]

    def look(self, verb: str, *options: str) -> subprocess.CompletedProcess[str]:
        done = succeed(self.host, self.words(verb, *options))
        print(done.stdout, done.stderr)
        return done

    def start_looking(self, verb: str, *options: str) -> Process:
        return self.host.start(self.words(verb, *options), None, offline=True)

    def top(self, seconds: float = 0.3) -> dict[str, Any]:
        found: dict[str, Any] = json.loads(
            self.look("top", "--json", "--seconds", str(seconds)).stdout
        )
        return found

    def block(self) -> tuple[int, int]:
        """The address and size of what the command reads, from the library's symbols."""
        maps = Path(f"/proc/{self.pid}/maps").read_text()
        start, library = re.findall(r"^(\w+)-.* (/\S+/libevent-2\.1\.so\.7)$", maps, re.M)[0]
        symbols = self.host.run(["nm", "-S", library])
        [(offset, size)] = re.findall(r"^(\w+) (\w+) b \S*probe\S*BLOCK", symbols, re.M)
        return int(start, 16) + int(offset, 16), int(size, 16)

    def wait_for_timing(self, *, on: bool) -> None:
        address, _ = self.block()
        with Path(f"/proc/{self.pid}/mem").open("rb", buffering=0) as memory:
            wait_until(lambda: any(os.pread(memory.fileno(), 8, address)) == on, f"timing {on}")


def by_name(rows: list[dict[str, Any]], key: str = "name") -> dict[str, dict[str, Any]]:
    return {row[key]: row for row in rows}


def functions(stack: str) -> list[str]:
    return re.findall(r"^    (\[.*\]|\S+)", stack, re.MULTILINE)
