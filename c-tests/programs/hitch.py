"""Debian's hitch, on libev: forked workers that end TLS before an echo server."""

import os
import signal
import socketserver
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

from runner.libraries import LIBEV
from runner.processes import Host, connect

PORT = 8443


class Echo(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        while data := self.request.recv(1 << 16):
            self.request.sendall(data)


def converse(context: ssl.SSLContext, number: int) -> None:
    with context.wrap_socket(connect(PORT), server_hostname="site.test") as client:
        replies = client.makefile("rb")
        for size in [1, 64, 100_000] * 2:
            sent = Random(number).randbytes(size)
            client.sendall(sent)
            assert replies.read(size) == sent


def test_its_workers_relay_every_byte_also_after_a_reload(host: Host) -> None:
    backend = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Echo)
    backend.daemon_threads = True
    backend.socket.listen(64)
    threading.Thread(target=backend.serve_forever, daemon=True).start()
    pem = host.directory / "site.pem"
    certify = "openssl req -x509 -newkey ec -pkeyopt group:P-256 -nodes -subj /CN=site.test"
    host.run([*certify.split(), "-keyout", pem, "-out", pem])
    pem.chmod(0o644)
    config = host.write(
        "hitch.conf",
        f"""frontend = "[127.0.0.1]:{PORT}"
backend = "[127.0.0.1]:{backend.server_address[1]}"
pem-file = "{pem}"
ocsp-dir = ""
workers = 2
log-level = 2
""",
    )
    server = host.start(["hitch", f"--config={config}"], LIBEV, unprivileged=True)
    server.wait_for_output("initialization complete")
    children = Path(f"/proc/{server.pid}/task/{server.pid}/children")
    host.prove_library(int(children.read_text().split()[0]), LIBEV)
    context = ssl.create_default_context(cafile=pem)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(converse, [context] * 8, range(8)))
        os.kill(server.pid, signal.SIGHUP)
        server.wait_for_output("Config reloaded")
        list(pool.map(converse, [context] * 8, range(8)))
    server.stop()
