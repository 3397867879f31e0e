"""Debian's nghttpd serving its h2load, both on libev."""

import signal
from random import Random

from runner.libraries import LIBEV
from runner.processes import LIMIT_S, Host, Process

PORT = 8080


def start_server(host: Host, *options: str) -> Process:
    command = ["nghttpd", "--no-tls", "-a", "127.0.0.1", "-d", str(host.directory), *options]
    server = host.start([*command, str(PORT)], LIBEV)
    server.wait_for_port(PORT)
    host.prove_library(server.pid, LIBEV)
    return server


def load(host: Host, server: Process, requests: int, size: int, *options: str) -> None:
    (host.directory / "file").write_bytes(Random(size).randbytes(size))
    # A stopped server keeps the client waiting until its libraries have been looked at.
    server.popen.send_signal(signal.SIGSTOP)
    command = ["h2load", "-n", str(requests), *options, f"http://127.0.0.1:{PORT}/file"]
    client = host.start(command, LIBEV)
    client.wait_for_output("starting benchmark")
    host.prove_library(client.pid, LIBEV)
    server.popen.send_signal(signal.SIGCONT)
    assert client.popen.wait(LIMIT_S) == 0
    report = client.output()
    assert f"{requests} succeeded, 0 failed, 0 errored, 0 timeout" in report, report
    assert f"({requests * size}) data" in report, report


def test_every_small_request_succeeds(host: Host) -> None:
    server = start_server(host)
    load(host, server, 10_000, 100, "-c", "50", "-m", "10")
    server.stop(signal.SIGTERM, -signal.SIGTERM)


def test_worker_threads_send_large_files_whole(host: Host) -> None:
    server = start_server(host, "-n", "3")
    load(host, server, 60, 1_000_000, "-c", "12", "-t", "2")
    server.stop(signal.SIGTERM, -signal.SIGTERM)


def test_clients_that_a_timer_starts_all_succeed(host: Host) -> None:
    server = start_server(host)
    load(host, server, 200, 100, "-c", "20", "-r", "2", "--rate-period", "10ms")
    server.stop(signal.SIGTERM, -signal.SIGTERM)
