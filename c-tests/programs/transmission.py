"""Debian's transmission-daemon, whose RPC service is an evhttp server."""

import base64
import gzip
import hashlib
import json
import signal
from http.client import HTTPConnection
from typing import Any

from runner.processes import LIMIT_S, Host

PORT = 9091
SESSION = "X-Transmission-Session-Id"
# Each of these would otherwise make it look for peers or gateways.
SETTINGS = {
    "peer-port": 0,
    "dht-enabled": False,
    "lpd-enabled": False,
    "pex-enabled": False,
    "utp-enabled": False,
    "port-forwarding-enabled": False,
    "bind-address-ipv4": "127.0.0.1",
    "bind-address-ipv6": "::1",
    "rpc-bind-address": "127.0.0.1",
    "rpc-port": PORT,
}


class Client:
    """Makes its calls over one connection."""

    def __init__(self) -> None:
        self.connection = HTTPConnection("127.0.0.1", PORT, timeout=LIMIT_S)
        self.connection.request("POST", "/transmission/rpc", b"{}")
        challenge = self.connection.getresponse()
        assert challenge.status == 409
        assert SESSION.encode() in challenge.read()
        self.headers = {SESSION: challenge.headers[SESSION], "Accept-Encoding": "gzip"}

    def call(self, method: str, arguments: dict[str, Any]) -> dict[str, Any]:
        body = json.dumps({"method": method, "arguments": arguments})
        self.connection.request("POST", "/transmission/rpc", body, self.headers)
        response = self.connection.getresponse()
        assert response.status == 200
        text = response.read()
        answer = json.loads(gzip.decompress(text) if response.headers["Content-Encoding"] else text)
        assert answer["result"] == "success", answer
        return dict(answer["arguments"])


def torrent_without_trackers(name: bytes, data: bytes) -> str:
    info = b"6:lengthi%de4:name%d:%b12:piece lengthi16384e" % (len(data), len(name), name)
    pieces = b"6:pieces20:" + hashlib.sha1(data, usedforsecurity=False).digest()
    return base64.b64encode(b"d4:infod" + info + pieces + b"ee").decode()


def test_it_answers_rpc_calls_and_stops_cleanly(host: Host) -> None:
    host.write("settings.json", json.dumps(SETTINGS | {"download-dir": str(host.directory)}))
    daemon = host.start(["transmission-daemon", "--foreground", "--config-dir", host.directory])
    daemon.wait_for_port(PORT)
    host.prove_library(daemon.pid)

    client = Client()
    session = client.call("session-get", {})
    assert session["dht-enabled"] is False
    client.call("session-set", {"speed-limit-down": 123})
    assert client.call("session-get", {})["speed-limit-down"] == 123

    host.write("greeting", "hello")
    metainfo = torrent_without_trackers(b"greeting", b"hello")
    client.call("torrent-add", {"metainfo": metainfo, "paused": True})
    client.call("torrent-verify", {})
    daemon.wait_for(
        lambda: (
            client.call("torrent-get", {"fields": ["haveValid"]})["torrents"] == [{"haveValid": 5}]
        ),
        "the verified torrent",
    )
    client.connection.close()
    daemon.stop(signal.SIGTERM)
