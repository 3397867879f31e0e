"""Debian's memcached, with four worker threads and an idle timeout."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

from runner.processes import Host, Process, connect

PORT = 11211
CLIENTS = 16


def start(host: Host) -> Process:
    options = ["-l", "127.0.0.1", "-p", str(PORT), "-U", "0", "-t", "4", "-o", "idle_timeout=2"]
    server = host.start(["memcached", *options], unprivileged=True)
    server.wait_for_port(PORT)
    host.prove_library(server.pid)
    return server


def statistics() -> dict[str, str]:
    with connect(PORT) as client:
        client.sendall(b"stats\r\nquit\r\n")
        lines = [line.split() for line in client.makefile()]
    return {words[1]: words[2] for words in lines if words[0] == "STAT"}


def store_and_fetch(seed: int) -> None:
    random = Random(seed)
    with connect(PORT) as client, client.makefile("rb") as replies:
        for size in [1, 100, 5_000, 400_000] * 5:
            value = random.randbytes(size)
            client.sendall(b"set k%d 0 0 %d\r\n%b\r\nget k%d\r\n" % (seed, size, value, seed))
            wanted = b"STORED\r\nVALUE k%d 0 %d\r\n%b\r\nEND\r\n" % (seed, size, value)
            assert replies.read(len(wanted)) == wanted


def test_concurrent_clients_get_back_what_they_stored(host: Host) -> None:
    server = start(host)
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(store_and_fetch, range(CLIENTS)))
    stats = statistics()
    assert stats["threads"] == "4"
    assert stats["libevent"].startswith("2.1.13-stable" if host.on_eventide else "2.1.")
    assert stats["get_hits"] == str(CLIENTS * 20)
    server.stop(signal.SIGTERM)


def test_its_clock_expires_items_and_idle_clients(host: Host) -> None:
    server = start(host)
    with connect(PORT) as idle, idle.makefile("rb") as replies:
        started = time.monotonic()
        idle.sendall(b"set brief 0 1 1\r\nx\r\n")
        assert replies.read() == b"STORED\r\n"
        assert time.monotonic() - started >= 1
    with connect(PORT) as client:
        client.sendall(b"get brief\r\n")
        assert client.recv(100) == b"END\r\n"
    assert statistics()["idle_kicks"] == "1"
    server.stop(signal.SIGINT)
