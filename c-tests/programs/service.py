"""The service of examples/, against curl."""

# test-only: eventide

import hashlib
import json
import signal
from contextlib import ExitStack
from random import Random

from runner.processes import Host, Process, wait_until

from programs import _service
from programs._service import SECURE, connect_securely

URL = f"https://localhost:{SECURE}"
CURL = ["curl", "--disable", "--silent", "--show-error", "--noproxy", "*", "--cacert", "cert.pem"]
UPLOAD = [f"{URL}/upload", "--oauth2-bearer", "secret", "-T", "data"]
HANDSHAKE = (
    b"GET /echo HTTP/1.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n"
)


def start(host: Host) -> Process:
    (host.directory / "data").write_bytes(Random(1).randbytes(5_000_000))
    return _service.start(host, "examples/service.c", "cert.pem", "key.pem", str(SECURE))


def outcome(host: Host, *arguments: str) -> str:
    return host.run([*CURL, "-o", "/dev/null", "-w", "%{http_code} %{size_upload}", *arguments])


def stored(host: Host, answer: str) -> bool:
    name: str = json.loads(answer)["file"]
    return (host.directory / name).read_bytes() == (host.directory / "data").read_bytes()


def test_it_hashes_stores_refuses_and_limits(host: Host) -> None:
    server = start(host)
    answer = json.loads(host.run([*CURL, f"{URL}/sha256", "-d", "hello"]))
    assert answer == {"size": 5, "sha256": hashlib.sha256(b"hello").hexdigest().upper()}
    assert outcome(host, f"{URL}/sha256", "-T", "data") == "413 0"
    assert outcome(host, f"{URL}/upload", "-T", "data") == "401 0"
    assert outcome(host, f"{URL}/upload", "-T", "data", "-H", "Expect:").startswith("401 ")
    assert stored(host, host.run([*CURL, *UPLOAD]))
    assert stored(host, host.run([*CURL, *UPLOAD, "-H", "Transfer-Encoding: chunked"]))

    with connect_securely(host) as quitter:
        quitter.sendall(b"PUT /upload HTTP/1.1\r\nAuthorization: Bearer secret\r\n")
        quitter.sendall(b"Content-Length: 9000000\r\n\r\n" + bytes(3_000_000))
        wait_until(lambda: len(list(host.directory.glob("upload-*"))) == 3, "a third file")
    wait_until(lambda: len(list(host.directory.glob("upload-*"))) == 2, "its removal")

    with ExitStack() as crowd:
        for _ in range(64):
            crowd.enter_context(connect_securely(host))
        assert outcome(host, f"{URL}/sha256") == "503 0"
    wait_until(lambda: outcome(host, f"{URL}/sha256") == "200 0", "room")
    server.stop(signal.SIGINT)


def test_a_stop_lets_an_upload_finish_and_says_goodbye_to_a_websocket(host: Host) -> None:
    server = start(host)
    with connect_securely(host) as websocket:
        websocket.sendall(HANDSHAKE)
        assert websocket.recv(1000).startswith(b"HTTP/1.1 101 ")
        websocket.sendall(b"\x81\x82\0\0\0\0hi")
        assert websocket.recv(1000) == b"\x81\x02hi"
        uploader = host.start([*CURL, *UPLOAD, "--limit-rate", "5M"], None)
        wait_until(lambda: list(host.directory.glob("upload-*")), "the upload to begin")
        server.popen.send_signal(signal.SIGTERM)
        assert websocket.recv(1000) == b"\x88\x02\x03\xe9"
    assert server.popen.wait(30) == 0
    assert server.output() == "stopped; 0 cut off\n"
    assert uploader.popen.wait(30) == 0
    assert stored(host, uploader.output())
