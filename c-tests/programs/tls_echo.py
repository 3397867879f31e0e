"""The TLS echo server of examples/ against `openssl s_client`, and the ways to link it."""

import signal
import subprocess
from pathlib import Path
from random import Random

from runner.config import Mode
from runner.processes import LIMIT_S, Host, Process, connect, wait_until

PORT = 7443
LIBS = ["-levent_openssl", "-levent", "-lssl", "-lcrypto"]


def start(host: Host, *libs: str) -> Process:
    request = "req -x509 -newkey ed25519 -noenc -subj /CN=localhost -keyout key.pem -out cert.pem"
    host.run(["openssl", *request.split()])
    binary = host.compile("examples/tls-echo.c", *libs)
    server = host.start([binary, "cert.pem", "key.pem", str(PORT)])
    server.wait_for_port(PORT)
    return server


def check_echo(host: Host, message: bytes, version: str = "1.3") -> None:
    echo = host.directory / "echo"
    options = f"-connect 127.0.0.1:{PORT} -CAfile cert.pem -verify_return_error -brief -nocommands"
    with (
        echo.open("wb") as output,
        subprocess.Popen(
            ["openssl", "s_client", *options.split(), f"-tls{version.replace('.', '_')}"],
            cwd=host.directory,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.PIPE,
        ) as client,
    ):
        assert client.stdin
        client.stdin.write(message)
        client.stdin.flush()
        # The client leaves as soon as its input ends.
        wait_until(lambda: echo.stat().st_size >= len(message), "the echo")
        report = client.communicate(timeout=LIMIT_S)[1].decode()
    assert client.returncode == 0, report
    assert f"Protocol version: TLSv{version}" in report
    assert echo.read_bytes() == message


def test_s_client_gets_its_echo_in_both_protocol_versions(host: Host) -> None:
    server = start(host, *LIBS)
    host.prove_library(server.pid)
    for version in ["1.2", "1.3"]:
        check_echo(host, Random(1).randbytes(1_500_000), version)
    assert server.output() == ""

    with connect(PORT) as plain:
        plain.sendall(b"GET / HTTP/1.1\r\n\r\n")
        server.wait_for_output("dropped a client: http request")
    check_echo(host, b"still serving\n")
    server.stop(signal.SIGINT)


def test_the_static_library_takes_openssl_from_the_link(host: Host) -> None:
    # Only linked mode has our archive, and the other modes have no more to show.
    static = host.mode is Mode.LINKED
    server = start(host, *(["-Wl,-Bstatic", *LIBS, "-Wl,-Bdynamic"] if static else LIBS))
    if static:
        maps = Path(f"/proc/{server.pid}/maps").read_text()
        assert "/libssl" not in maps
        assert "/libevent" not in maps
        assert "eventide_openssl_table" in host.run(["nm", "tls-echo"])
        host.proved = True
        # A program without TLS links with no OpenSSL at all.
        host.compile("examples/echo-server.c", "-Wl,-Bstatic", "-levent", "-Wl,-Bdynamic")
    else:
        host.prove_library(server.pid)
    check_echo(host, b"hello\n")
    server.stop(signal.SIGINT)
