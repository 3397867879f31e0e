"""Real servers that need a configuration or a backend. They stay on loopback."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE

from .jobs import apply_load, command, port_of
from .model import REFERENCE, BenchError, Figures, Library
from .process import PARTNER_CORE, output_of, pinned, running
from .programs import HOST, cost_under, free_port, serving, wait_for

# These programs refuse to run as root.
UNPRIVILEGED = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] * (
    os.geteuid() == 0
)


CERTIFY = "openssl req -x509 -newkey ec -pkeyopt group:P-256 -nodes -subj /CN=bench.test"


@contextmanager
def open_directory() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        yield Path(name)


@dataclass(frozen=True)
class Nginx:
    """One worker that answers as the evhttp workload does."""

    load: str

    def run(self, library: Library) -> Figures:
        port = free_port()
        with open_directory() as home:
            temporary = [
                f"{kind}_temp_path .;"
                for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
            ]
            (home / "nginx.conf").write_text(
                f"""daemon off; master_process off; pid nginx.pid; events {{}}
                http {{ access_log off; keepalive_requests 1000000; {" ".join(temporary)}
                  server {{ listen {HOST}:{port}; return 200 "Hello, world!"; }} }}"""
            )
            server = ["nginx", "-p", str(home), "-c", "nginx.conf", "-e", "stderr"]
            with serving(server, port, library, uses_library=False) as pid:
                return apply_load(self.load, pid, port)


class Hitch:
    def run(self, library: Library) -> Figures:
        port = free_port()
        with (
            open_directory() as home,
            running(command("server-floor echo"), REFERENCE, PIPE) as backend,
        ):
            pem = str(home / "site.pem")
            output_of([*CERTIFY.split(), "-keyout", pem, "-out", pem], REFERENCE)
            behind = port_of(backend)
            os.sched_setaffinity(backend.pid, {PARTNER_CORE})
            options = (
                "--log-filename=/dev/null --log-level=0 --workers=1 --ocsp-dir= "
                f"--frontend=[{HOST}]:{port} --backend=[{HOST}]:{behind}"
            )
            user = ["--user=nobody", "--group=nogroup"] * (os.geteuid() == 0)
            with (
                serving(["hitch", *options.split(), *user, pem], port, library) as pid,
                worker_of(pid) as worker,
            ):
                return apply_load("load-requests tls 100 10000", worker, port)


@contextmanager
def worker_of(parent: int) -> Iterator[int]:
    """Killing hitch leaves its children running. The worker is the first."""
    children = Path(f"/proc/{parent}/task/{parent}/children")
    worker = int(wait_for(children.read_text, "hitch's worker").split()[0])
    try:
        yield worker
    finally:
        os.kill(parent, signal.SIGSTOP)
        for child in children.read_text().split():
            os.kill(int(child), signal.SIGKILL)


@contextmanager
def postgres(home: Path) -> Iterator[Path]:
    """Gives the folder of PostgreSQL's programs, once a server listens on a socket in `home`."""
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"))
    data = str(home / "data")
    output_of(
        [*UNPRIVILEGED, f"{tools}/initdb", "--no-sync", "-U", "bench", "-A", "trust", data],
        REFERENCE,
    )
    control = pinned(
        PARTNER_CORE, [*UNPRIVILEGED, f"{tools}/pg_ctl", "-s", "-D", data, "-l", f"{home}/log"]
    )
    output_of([*control, "-o", f"-h '' -k {home}", "start"], REFERENCE)
    try:
        yield tools
    finally:
        subprocess.run([*control, "-m", "immediate", "stop"], stdout=DEVNULL, check=False)


def pgbench_requests(output: str) -> int:
    total = re.search(r"actually processed: ([1-9]\d*)/\1\b", output)
    if not total:
        raise BenchError(f"pgbench saw failures:\n{output}")
    return int(total[1])


@dataclass(frozen=True)
class Pgbouncer:
    query: str
    each: int

    def run(self, library: Library) -> Figures:
        port = free_port()
        with open_directory() as home, postgres(home) as tools:
            (home / "query.sql").write_text(self.query)
            (home / "pgbouncer.ini").write_text(
                f"[databases]\npostgres = host={home} user=bench\n[pgbouncer]\n"
                f"listen_addr = {HOST}\nlisten_port = {port}\nunix_socket_dir =\n"
                "auth_type = any\npool_mode = transaction\ndefault_pool_size = 10\n"
            )
            user = ["--user=nobody"] * (os.geteuid() == 0)
            load = (
                f"{tools}/pgbench -n -h {HOST} -p {port} -U bench "
                f"-c 20 -t {self.each} -f {home}/query.sql postgres"
            )
            with serving(["pgbouncer", "-q", *user, f"{home}/pgbouncer.ini"], port, library) as pid:
                return cost_under(load.split(), pid, pgbench_requests)
