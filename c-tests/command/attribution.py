"""Time goes to the program's own functions and none to ours, whatever lies between."""

import re

from runner.processes import Host, needs_namespaces

from command._support import SUBJECTS, Report, build, eventide, succeed


def is_attributed(host: Host, subject: str, ours: list[str], *others: str) -> None:
    """Holds for the shared library, and for the static one, where no module tells us apart."""
    text = (SUBJECTS / subject).read_text()
    if "protocol.h" in text:
        needs_namespaces()
    defined = set(re.findall(r"^static [^=(]*\b(\w+)\(", text, re.MULTILINE))
    slow = {name for name in defined if name.startswith("on_")}
    static = [f"-L{host.prefix}/lib", "-Wl,-Bstatic", *ours, "-Wl,-Bdynamic"]
    for flags in [ours, static]:
        program = build(host, subject, *flags, *others)
        said = succeed(
            host, [eventide(host), "profile", "--", program], EVENTIDE_SLOW_MS="4"
        ).stderr
        callbacks = Report(said).callbacks
        assert slow <= set(callbacks) <= defined
        assert all(callbacks[name].longest >= 5 for name in slow)
        assert set(re.findall(r"eventide: callback (\S+)\+0x", said)) == {program.name}


def test_bufferevents_listeners_and_buffers(host: Host) -> None:
    is_attributed(host, "streams.c", ["-levent"])


def test_tls(host: Host) -> None:
    is_attributed(host, "tls.c", ["-levent_openssl", "-levent"], "-lssl", "-lcrypto")


def test_http(host: Host) -> None:
    is_attributed(host, "http.c", ["-levent"])


def test_dns(host: Host) -> None:
    is_attributed(host, "dns.c", ["-levent"])


def test_rpc(host: Host) -> None:
    is_attributed(host, "rpc.c", ["-levent"])


def test_libevs_compound_watchers(host: Host) -> None:
    is_attributed(host, "ev_parts.c", ["-lev"], f"-I{host.prefix}/include")
