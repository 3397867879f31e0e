"""What the tests of HTTPS servers share."""

import re
import socket
import ssl
from pathlib import Path

from runner.config import PROGRAMS
from runner.processes import Host, Process, connect

PLAIN, SECURE = 8080, 8443
SUBJECTS = PROGRAMS / "subjects"
LIBS = ["-levent_openssl", "-levent_pthreads", "-levent", "-lssl", "-lcrypto", "-pthread"]


def start(host: Host, source: str, *arguments: str) -> Process:
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout key.pem"
    host.run(["openssl", *f"req -x509 {key} -subj /CN=localhost -out cert.pem".split()])
    server = host.start([host.compile(source, *LIBS), *arguments], env={"TOKEN": "secret"})
    server.wait_for_port(SECURE)
    host.prove_library(server.pid)
    return server


def start_gateway(host: Host) -> Process:
    return start(host, str(SUBJECTS / "gateway.c"))


def connect_securely(host: Host) -> socket.socket:
    context = ssl.create_default_context(cafile=host.directory / "cert.pem")
    return context.wrap_socket(connect(SECURE), server_hostname="localhost")


def peak_mib(server: Process) -> float:
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def check_uploads(host: Host, mib: int) -> None:
    """Sends the gateway `mib` with a length in the clear, and as a single chunk over TLS."""
    server, size, block = start_gateway(host), mib << 20, bytes(1 << 20)
    for client, framing, ending in (
        (connect(PLAIN), f"Content-Length: {size}\r\n\r\n", b""),
        (
            connect_securely(host),
            f"Transfer-Encoding: chunked\r\n\r\n{size:x}\r\n",
            b"\r\n0\r\n\r\n",
        ),
    ):
        with client:
            client.sendall(f"PUT /sink HTTP/1.1\r\n{framing}".encode())
            for _ in range(mib):
                client.sendall(block)
            client.sendall(ending)
            total, pauses = map(int, client.recv(1000).partition(b"\r\n\r\n")[2].split())
        print(f"{total} bytes, {pauses} pauses, a peak of {peak_mib(server):.1f} MiB")
        assert total == size
        assert pauses > mib * 0.9
        assert peak_mib(server) < 16
