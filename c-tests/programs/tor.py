"""Debian's tor inside its seccomp sandbox, with the network disabled."""

import os
import re
import signal
from pathlib import Path
from typing import TextIO

from runner.processes import LIMIT_S, Host, Process, connect

PORT = 9051
CLIENT = f"""
Sandbox 1
DisableNetwork 1
SocksPort 0
ControlPort 127.0.0.1:{PORT}
Log info stdout
"""
# Only a relay sets up a resolver.
RELAY = """
ORPort 127.0.0.1:9001
Address 127.0.0.1
PublishServerDescriptor 0
ExitRelay 0
ServerDNSDetectHijacking 0
ShutdownWaitLength 0
"""


def status(pid: int, field: str) -> str:
    return Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]


def start(host: Host, settings: str) -> Process:
    torrc = host.write("torrc", f"DataDirectory {host.directory}/data\n{settings}")
    defaults = host.write("defaults", "")
    tor = host.start(["tor", "--defaults-torrc", defaults, "-f", torrc], unprivileged=True)
    tor.wait_for_port(PORT)
    return tor


def command(control: TextIO, line: str) -> str:
    control.write(f"{line}\r\n")
    control.flush()
    reply = ""
    while not re.search(r"^[2-5]\d\d .*\n", reply, re.MULTILINE):
        more = control.readline()
        assert more, f"the connection closed after {reply!r}"
        reply += more
    return reply


def authenticate(host: Host, tor: Process, control: TextIO) -> None:
    assert command(control, "AUTHENTICATE") == "250 OK\n"
    host.prove_library(tor.pid)
    assert int(status(tor.pid, "Seccomp_filters")) > int(status(os.getpid(), "Seccomp_filters"))


def send_signal(tor: Process, control: TextIO, signum: signal.Signals) -> None:
    """Uses the control port if the signal is blocked.

    The sandbox stops pthread_create from saving the signal mask, so it restores a random one.
    """
    if int(status(tor.pid, "SigBlk"), 16) >> (signum - 1) & 1:
        assert command(control, f"SIGNAL {signum.name.removeprefix('SIG')}") == "250 OK\n"
    else:
        tor.popen.send_signal(signum)


def stop(tor: Process, control: TextIO) -> None:
    send_signal(tor, control, signal.SIGINT)
    assert tor.popen.wait(LIMIT_S) == 0
    assert not re.search(r"\(Sandbox\)|from libevent|not permitted", tor.output())


def test_the_control_port_answers_and_timers_and_signals_work(host: Host) -> None:
    tor = start(host, CLIENT)
    with connect(PORT) as client, client.makefile("rw") as control:
        authenticate(host, tor, control)
        assert command(control, "GETINFO process/pid") == f"250-process/pid={tor.pid}\n250 OK\n"
        assert command(control, "SETEVENTS SIGNAL") == "250 OK\n"
        send_signal(tor, control, signal.SIGHUP)
        assert control.readline() == "650 SIGNAL RELOAD\n"
        assert command(control, "SETEVENTS BW") == "250 OK\n"
        assert control.readline() == "650 BW 0 0\n"
        assert command(control, "SETEVENTS").endswith("250 OK\n")
        stop(tor, control)


def test_a_relay_reads_its_resolver_files_in_the_sandbox(host: Host) -> None:
    resolv_conf = host.write("resolv.conf", "nameserver 127.0.0.1:5353\n")
    tor = start(host, f"{CLIENT}{RELAY}ServerDNSResolvConfFile {resolv_conf}\n")
    with connect(PORT) as client, client.makefile("rw") as control:
        authenticate(host, tor, control)
        tor.wait_for_output("Added nameserver 127.0.0.1:5353")
        resolv_conf.write_text("nameserver 127.0.0.1:5354\n")
        # tor reads the file again only if its time has changed by a whole second.
        os.utime(resolv_conf, (1, 1))
        send_signal(tor, control, signal.SIGHUP)
        tor.wait_for_output("Added nameserver 127.0.0.1:5354")
        assert "Unable to read hosts file" not in tor.output()
        stop(tor, control)
