"""examples/demo.c."""

from runner.libraries import LIBEVENT
from runner.processes import Host


def test_each_kind_of_event_fires_on_the_library_that_it_names(host: Host) -> None:
    demo = host.compile("examples/demo.c", "-levent")
    first, *rest = host.run([demo], LIBEVENT).splitlines()
    assert (f"served by {host.directory}/lib/" in first) == host.on_eventide
    host.proved = True
    speakers = [line.split()[2] for line in rest]
    assert speakers.count("tick") == 3
    assert [who for who in speakers if who != "tick"] == ["timer", "socket", "socket", "signal"]
