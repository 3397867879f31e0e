"""The echo server of examples/, and the system calls that an echo costs."""

import os
import signal
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

from runner.processes import Host, connect

PORT = 7000
ECHOES = 200


def test_a_client_that_stops_sending_gets_all_of_its_echo(host: Host) -> None:
    server = host.start([host.compile("examples/echo-server.c", "-levent"), str(PORT)])
    server.wait_for_port(PORT)
    host.prove_library(server.pid)
    message = Random(1).randbytes(8_000_000)
    with connect(PORT) as client, client.makefile("rb") as replies, ThreadPoolExecutor() as pool:
        echo = pool.submit(replies.read)
        client.sendall(message)
        client.shutdown(socket.SHUT_WR)
        assert echo.result() == message
    server.stop(signal.SIGINT)


def test_an_echo_is_one_poll_one_read_and_one_write(host: Host) -> None:
    binary, log = host.compile("examples/echo-server.c", "-levent"), host.directory / "calls"
    tracer = host.start(["strace", "-o", log, binary, str(PORT)])
    tracer.wait_for_port(PORT)
    server = int(Path(f"/proc/{tracer.pid}/task/{tracer.pid}/children").read_text())
    try:
        host.prove_library(server)
        with connect(PORT) as client:
            for message in [b"warm-up", b"first", *[b"steady"] * (ECHOES - 1), b"last"]:
                client.sendall(message)
                assert client.recv(100) == message
    finally:
        os.kill(server, signal.SIGINT)
    assert tracer.popen.wait(30) == 0

    lines = log.read_text().splitlines()
    first, last = (
        next(index for index, line in enumerate(lines) if mark in line)
        for mark in ('"first"', '"last"')
    )
    calls = Counter(line.partition("(")[0] for line in lines[first:last])
    # Where the kernel has no fast path for the clock, reading it shows as a call.
    del calls["clock_gettime"]
    if host.on_eventide:
        polls = calls.pop("epoll_wait", 0) + calls.pop("epoll_pwait", 0)
        assert (polls, calls) == (ECHOES, {"recvfrom": ECHOES, "sendto": ECHOES}), (polls, calls)
    else:
        assert calls["epoll_ctl"] >= 2 * ECHOES
