"""Debian's pgbouncer, pooling clients onto a stand-in for PostgreSQL."""

import signal
import socket
import socketserver
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

from runner.processes import Host, Process, connect

PORT = 6432
POOL_SIZE = 3
PROTOCOL_3 = struct.pack("!I", 3 << 16)


def message(kind: bytes, body: bytes) -> bytes:
    return kind + struct.pack("!I", len(body) + 4) + body


def read_body(stream: BinaryIO) -> bytes:
    return stream.read(int.from_bytes(stream.read(4), "big") - 4)


READY = message(b"Z", b"I")


class Database(socketserver.BaseRequestHandler):
    """Answers each query with one row that holds its text reversed, and never answers `hang`."""

    def handle(self) -> None:
        stream = self.request.makefile("rb")
        read_body(stream)
        version = message(b"S", b"server_version\x0015\0")
        self.request.sendall(message(b"R", bytes(4)) + version + READY)
        while stream.read(1) == b"Q":
            text = read_body(stream)[:-1]
            row = message(b"D", struct.pack("!HI", 1, len(text)) + text[::-1])
            if text != b"hang":
                self.request.sendall(row + message(b"C", b"SELECT 1\0") + READY)


class Client:
    def __init__(self, database: bytes) -> None:
        self.socket = connect(PORT)
        self.stream = self.socket.makefile("rb")
        self.socket.sendall(message(b"", PROTOCOL_3 + b"user\0me\0database\0%b\0\0" % database))
        assert not self.answers(b"E")

    def answers(self, wanted: bytes) -> list[bytes]:
        """The messages of one kind, up to the end of the answer or of the connection."""
        found = []
        while kind := self.stream.read(1):
            body = read_body(self.stream)
            if kind == b"Z":
                break
            if kind == wanted:
                found.append(body)
        return found

    def ask(self, text: bytes, wanted: bytes = b"D") -> list[bytes]:
        self.socket.sendall(message(b"Q", text + b"\0"))
        return self.answers(wanted)


def start(host: Host, settings: str = "") -> Process:
    database = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Database)
    database.daemon_threads = True
    database.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    threading.Thread(target=database.serve_forever, daemon=True).start()
    config = host.write(
        "pgbouncer.ini",
        f"""[databases]
shop = host=127.0.0.1 port={database.server_address[1]} user=me
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {PORT}
unix_socket_dir =
auth_type = any
admin_users = me
pool_mode = transaction
default_pool_size = {POOL_SIZE}
{settings}
""",
    )
    server = host.start(["pgbouncer", config], unprivileged=True)
    server.wait_for_output("process up")
    host.prove_library(server.pid)
    return server


def converse(number: int) -> None:
    client = Client(b"shop")
    for size in [1, 50, 30_000] * 5:
        text = b"%d:" % number + b"query" * size
        assert [row[6:] for row in client.ask(text)] == [text[::-1]]


def test_many_clients_share_a_few_connections(host: Host) -> None:
    server = start(host)
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(converse, range(12)))
    assert 1 <= len(Client(b"pgbouncer").ask(b"SHOW SERVERS")) <= POOL_SIZE
    assert ("libevent 2.1.13-stable" if host.on_eventide else "libevent 2.1.") in server.output()
    server.stop(signal.SIGINT)


def test_its_timers_end_a_slow_query_and_it_reloads_on_a_signal(host: Host) -> None:
    server = start(host, "query_timeout = 0.5")
    assert b"timeout" in b"".join(Client(b"shop").ask(b"hang", b"E"))
    server.popen.send_signal(signal.SIGHUP)
    server.wait_for_output("re-reading config")
    assert Client(b"pgbouncer").ask(b"SHOW VERSION")
    server.stop(signal.SIGINT)
