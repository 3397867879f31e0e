"""eventide metrics, as Prometheus and its promtool see it."""

import json
import re
import signal
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote

from runner.processes import Host, connect, needs_namespaces

from command._daemon import Daemon
from command._support import attempt


def get(port: int, path: str) -> tuple[int, str]:
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    connection.request("GET", path)
    reply = connection.getresponse()
    return reply.status, reply.read().decode()


def value(text: str, name: str, *labels: str) -> float:
    lines = re.findall(rf"^eventide_{name}(\{{.*\}}) (\S+)$", text, re.MULTILINE)
    [found] = [number for has, number in lines if all(label in has for label in labels)]
    return float(found)


def test_it_prints_what_promtool_accepts(host: Host) -> None:
    daemon = Daemon(host, "napper")
    daemon.tell("w")
    text = daemon.look("metrics", "--seconds", "0.3").stdout
    host.run(["promtool", "check", "metrics"], stdin=text)
    napper = 'thread="napper"'
    count = value(text, "loop_iteration_seconds_count", napper)
    assert value(text, "loop_iteration_seconds_bucket", napper, 'le="0.005"') == 0
    assert value(text, "loop_iteration_seconds_bucket", napper, 'le="10"') == count > 0
    assert value(text, "loop_lag_seconds_count", napper) > 0
    assert value(text, "loop_busy_seconds_total", napper) >= 0.006 * (count - 2)
    assert abs(value(text, "callback_calls_total", 'callback="napping"') - count) <= 2
    assert value(text, "loop_timers", napper) == 1
    assert value(text, "loop_streams", 'thread="daemon"') == 2
    assert value(text, "loop_buffered_bytes", 'thread="daemon"') == 4104 << 10


def test_it_serves_on_loopback_unless_told_and_outlasts_bad_clients(host: Host) -> None:
    needs_namespaces()
    daemon = Daemon(host, "napper")
    server = daemon.start_looking("metrics", "--listen", "9900", "--seconds", "0.05")
    server.wait_for_port(9900)
    assert f" 0100007F:{9900:04X} " in Path("/proc/net/tcp").read_text()
    taken = attempt(host, daemon.words("metrics", "--listen", "9900"))
    assert "cannot listen on 127.0.0.1:9900" in taken.stderr
    daemon.start_looking("metrics", "--listen", "127.0.0.2:9900").wait_for_output("127.0.0.2:9900")

    with connect(9900) as silent, connect(9900) as endless:
        silent.sendall(b"GET /met")
        endless.sendall((b"GET /" + b"x" * (16 << 10))[: 16 << 10])
        assert endless.recv(100).startswith(b"HTTP/1.1 400")
        assert get(9900, "/")[0] == 404

        def polls() -> float:
            return value(get(9900, "/metrics")[1], "loop_polls_total", "napper")

        before = polls()
        server.wait_for(lambda: polls() > before, "the counter to grow")
    server.stop(signal.SIGTERM)


def test_prometheus_scrapes_it(host: Host) -> None:
    needs_namespaces()
    Daemon(host, "napper").start_looking("metrics", "--listen", "9900", "--seconds", "0.2")
    job = {"job_name": "daemon", "static_configs": [{"targets": ["127.0.0.1:9900"]}]}
    config = {"global": {"scrape_interval": "200ms"}, "scrape_configs": [job]}
    host.write("prometheus.yml", json.dumps(config))
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    server = host.start(["prometheus", *options, "--web.listen-address=127.0.0.1:9090"], None)
    server.wait_for_output("ready to receive")
    rates = 'rate(eventide_loop_iteration_seconds_bucket{thread="napper"}[1m]) '
    path = "/api/v1/query?query=" + quote(f"histogram_quantile(0.5, {rates}) > 0.005")
    server.wait_for(lambda: json.loads(get(9090, path)[1])["data"]["result"], "the median")
    server.stop()
