"""Debian's unbound with two threads: answering dig and examples/dns-lookup.c, and forwarding."""

import signal

from runner.libraries import LIBEVENT
from runner.processes import Host, Process

FRONT, BACK = 5301, 5302
NAMES = [f"host{number}.example" for number in range(40)]
ADDRESSES = [f"192.0.2.{number}" for number in range(40)]

# No resolver may go to the root servers: the zone "." is either local or forwarded.
OWN_ZONE = 'local-zone: "." static\n' + "".join(
    f'local-data: "{name} A {address}"\n' for name, address in zip(NAMES, ADDRESSES, strict=True)
)
FORWARDING = f'forward-zone:\nname: "."\nforward-addr: 127.0.0.1@{BACK}\n'


def configure(host: Host, port: int, zones: str) -> str:
    text = f"""server:
interface: 127.0.0.1@{port}
num-threads: 2
do-ip6: no
do-not-query-localhost: no
module-config: "iterator"
username: ""
chroot: ""
pidfile: ""
directory: "{host.directory}"
use-syslog: no
{zones}"""
    return str(host.write(f"unbound-{port}.conf", text))


def start(host: Host, port: int, zones: str) -> Process:
    server = host.start(["unbound", "-d", "-c", configure(host, port, zones)], unprivileged=True)
    server.wait_for_output("start of service")
    host.prove_library(server.pid)
    return server


def dig(host: Host, port: int, *arguments: str) -> list[str]:
    return host.run(["dig", "@127.0.0.1", "-p", str(port), "+short", *arguments]).split()


def test_it_forwards_over_udp_and_tcp(host: Host) -> None:
    back, front = start(host, BACK, OWN_ZONE), start(host, FRONT, FORWARDING)
    assert dig(host, FRONT, *NAMES[:20]) == ADDRESSES[:20]
    assert dig(host, FRONT, "+tcp", *NAMES) == ADDRESSES
    assert "NXDOMAIN," in dig(host, FRONT, "+noshort", "+comments", "missing.example")
    front.stop(signal.SIGTERM)
    back.stop(signal.SIGINT)
    assert "service stopped" in front.output()


def test_the_lookup_example_asks_it_over_udp_tcp_and_edns(host: Host) -> None:
    many = [f"198.51.100.{number}" for number in range(60)]
    server = start(
        host, BACK, OWN_ZONE + "".join(f'local-data: "many.example A {one}"\n' for one in many)
    )
    lookup = [str(host.compile("examples/dns-lookup.c", "-levent")), "-s", f"127.0.0.1:{BACK}"]
    expected = [f"{name} {address}" for name, address in zip(NAMES, ADDRESSES, strict=True)]
    assert sorted(host.run([*lookup, *NAMES], LIBEVENT).splitlines()) == sorted(expected)
    if host.on_eventide:
        expected += [f"many.example {one}" for one in many]
        for options in (["-o", "use-vc"], ["-o", "edns-udp-size:1232", "-o", "ignore-tc"]):
            found = host.run([*lookup, *options, *NAMES, "many.example"], LIBEVENT)
            assert sorted(found.splitlines()) == sorted(expected)
    server.stop(signal.SIGTERM)


def test_it_reloads_on_a_signal(host: Host) -> None:
    server = start(host, BACK, OWN_ZONE)
    assert dig(host, BACK, "new.example") == []
    configure(host, BACK, OWN_ZONE + 'local-data: "new.example A 192.0.2.200"\n')
    server.popen.send_signal(signal.SIGHUP)
    server.wait_for(lambda: server.output().count("start of service") == 2, "the restart")
    assert dig(host, BACK, "new.example") == ["192.0.2.200"]
    server.stop(signal.SIGTERM)
