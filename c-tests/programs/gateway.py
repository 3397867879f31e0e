"""WebSocket against Python's websockets, and uploads to a slow disk, plain and over TLS."""

# test-only: eventide

from runner.processes import Host

from programs._service import PLAIN, SECURE, SUBJECTS, check_uploads, start_gateway


def test_pythons_websockets_talks_plain_and_over_tls(host: Host) -> None:
    start_gateway(host)
    urls = [f"ws://localhost:{PLAIN}/echo", f"wss://localhost:{SECURE}/echo"]
    said = host.run(["/usr/bin/python3", SUBJECTS / "websocket_client.py", *urls])
    assert said.splitlines() == [f"talked to {url}" for url in urls]


def test_a_paused_upload_takes_little_memory(host: Host) -> None:
    check_uploads(host, 48)
