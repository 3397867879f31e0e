"""Jobs that put a real server under load on loopback, and give its CPU time for a request."""

import getpass
import http.client
import re
import socket
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import TypeVar

from .jobs import apply_load, command, port_of
from .model import BUILD, REFERENCE, BenchError, Figures, Library
from .process import (
    MEASURED_CORE,
    PARTNER_CORE,
    check_mapped,
    output_of,
    pinned,
    running,
    settled_cpu_ns,
)

HOST = "127.0.0.1"
Found = TypeVar("Found")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def wait_for(probe: Callable[[], Found], what: str) -> Found:
    deadline = time.monotonic() + 10
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise BenchError(f"{what} did not start")
        time.sleep(0.01)
    return found


@contextmanager
def serving(
    command: Sequence[str], port: int, library: Library, uses_library: bool = True
) -> Iterator[int]:
    """Gives the server's process id once it listens, on the right library."""
    with running(pinned(MEASURED_CORE, command), library, stdout=DEVNULL) as server:
        wait_for(lambda: is_listening(port), command[0])
        if uses_library:
            check_mapped(server.pid, library)
        yield server.pid


def cost_under(load: Sequence[str], pid: int, count_requests: Callable[[str], int]) -> Figures:
    start = settled_cpu_ns(pid)
    # h2load uses libev itself: the load always runs on the reference.
    output = output_of(pinned(PARTNER_CORE, load), REFERENCE)
    return {"ns": (settled_cpu_ns(pid) - start) / count_requests(output)}


def h2load_requests(output: str) -> int:
    total = re.search(r"requests: (\d+) total", output)
    if not total or f"status codes: {total[1]} 2xx" not in output:
        raise BenchError(f"h2load saw failures:\n{output}")
    return int(total[1])


def wrk_requests(output: str) -> int:
    total = re.search(r"([1-9]\d*) requests in", output)
    if not total or "Non-2xx" in output or "Socket errors" in output:
        raise BenchError(f"wrk saw failures:\n{output}")
    return int(total[1])


@dataclass(frozen=True)
class Memcached:
    """`meanwhile` gets the server's id, and lasts as long as the load."""

    meanwhile: Callable[[int], AbstractContextManager[object]] = nullcontext

    def run(self, library: Library) -> Figures:
        port = free_port()
        options = f"-l {HOST} -p {port} -U 0 -t 1 -u {getpass.getuser()}"
        with serving(["memcached", *options.split()], port, library) as pid, self.meanwhile(pid):
            return apply_load("load-requests memcached 100 40000", pid, port)


class Nghttpd:
    def run(self, library: Library) -> Figures:
        port = free_port()
        load = f"h2load -n 25000 -c 100 -m 1 http://{HOST}:{port}/hello"
        with tempfile.TemporaryDirectory() as site:
            Path(site, "hello").write_text("Hello, world!")
            server = ["nghttpd", "--no-tls", "-a", HOST, "-d", site, str(port)]
            with serving(server, port, library) as pid:
                return cost_under(load.split(), pid, h2load_requests)


class Upload:
    """What the evhttp workload still holds after a large request."""

    def run(self, library: Library) -> Figures:
        with running(command("http"), library, PIPE) as server:
            pid, port = server.pid, port_of(server)
            before = anonymous_bytes(pid)
            with closing(http.client.HTTPConnection(HOST, port, timeout=60)) as client:
                for body in (bytes(200_000_000), b""):
                    client.request("GET", "/", body)
                    with client.getresponse() as response:
                        if response.status != http.client.OK:
                            raise BenchError(f"the upload got {response.status}")
                        response.read()
                return {"kept_bytes": anonymous_bytes(pid) - before}


def anonymous_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0]) * 1024


class HttpExample:
    def run(self, library: Library) -> Figures:
        port = free_port()
        load = f"wrk -t 1 -c 100 -d 1s http://{HOST}:{port}/"
        with serving([str(BUILD / "http-server"), str(port)], port, library) as pid:
            return cost_under(load.split(), pid, wrk_requests)
