"""The HTTP example, against curl and under strace."""

import re
import signal
from collections import Counter
from random import Random

from runner.libraries import LIBEVENT
from runner.processes import Host, Process, connect

PORT = 8080
URL = f"http://127.0.0.1:{PORT}"


def start(host: Host) -> Process:
    server = host.start([host.compile("examples/http-server.c", "-levent"), str(PORT)])
    server.wait_for_port(PORT)
    host.prove_library(server.pid)
    return server


def curl(host: Host, *arguments: str) -> str:
    return host.run(["curl", "--disable", "--silent", "--show-error", "--noproxy", "*", *arguments])


def test_curl_gets_every_kind_of_reply(host: Host) -> None:
    server = start(host)
    assert curl(host, f"{URL}/?name=two+words") == "Hello, two words\n"
    assert curl(host, "--http1.0", f"{URL}/count") == "1\n2\n3\n"
    assert curl(host, "--raw", f"{URL}/count").split() == ["2", "1", "2", "2", "2", "3", "0"]
    assert curl(host, "--head", URL).startswith("HTTP/1.1 200 OK\n")
    assert curl(host, "-w", "%{http_code}", f"{URL}/missing").endswith("\n404")
    assert curl(host, "-w", "%{num_connects}", URL, URL) == "Hello, world\n1Hello, world\n0"

    # Past 1 MiB, curl also waits for 100 Continue.
    text = Random(1).randbytes(1 << 20).hex()
    upload = ["--data-binary", f"@{host.write('upload', text)}", f"{URL}/echo"]
    assert curl(host, *upload) == text
    assert curl(host, "-H", "Transfer-Encoding: chunked", *upload) == text
    server.stop(signal.SIGINT)


def test_a_keep_alive_request_is_one_read_and_one_write(host: Host) -> None:
    requests = 50
    server = start(host)
    log = host.directory / "calls"
    with connect(PORT) as client:

        def ask() -> None:
            client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert client.recv(1000).endswith(b"\r\n\r\nHello, world\n")

        # The second answer shows that the server is done with the first request.
        ask()
        ask()
        tracer = host.start(["strace", "-o", log, "-p", str(server.pid)], None)
        tracer.wait_for_output("attached")
        for _ in range(requests):
            ask()
        tracer.stop(signal.SIGINT, -signal.SIGINT)
    server.stop(signal.SIGINT)

    calls = Counter(re.findall(r"^\w+(?=\()", log.read_text(), re.MULTILINE))
    waits = sum(calls.pop(name, 0) for name in ["epoll_wait", "epoll_pwait"])
    if host.on_eventide:
        assert 2 * (requests - 1) <= calls.total() <= 2 * requests, calls
        assert waits <= requests + 2, (waits, calls)
    else:
        assert calls.total() > 6 * requests, calls


def test_the_client_example_fetches_from_it(host: Host) -> None:
    server = start(host)
    client = host.compile("examples/http-client.c", "-levent")

    def fetch(url: str) -> str:
        return host.run(["sh", "-c", '"$0" "$1" 2>&1; echo "=$?"', client, url], LIBEVENT)

    assert fetch(f"{URL}?name=client") == "Hello, client\n=0\n"
    assert fetch(f"{URL}/count") == "1\n2\n3\n=0\n"
    assert fetch(f"{URL}/missing").endswith("=1\n")
    server.stop(signal.SIGINT)
    assert fetch(URL) == "http-client: no whole response\n=1\n"
