"""eventide top. The subject sleeps or spins for known times, so each time has a lower bound."""

import json
import math
import re
import shlex

from runner.processes import Host, wait_until

from command._daemon import Daemon, by_name, needs_stacks
from command._support import build, eventide, succeed


def test_each_loop_has_its_times_and_its_rows_add_up(host: Host) -> None:
    found = Daemon(host, "spinner", "napper").top(1)
    loops = by_name(found["loops"], "thread")
    assert set(loops) == {"daemon", "spinner", "napper"}
    assert (loops["daemon"]["busy_seconds"], loops["daemon"]["state"]) == (0, "waiting")
    assert (loops["daemon"]["events"], loops["daemon"]["timers"]) == (1, 0)
    for thread, name, least in [("spinner", "computing", 0.002), ("napper", "napping", 0.006)]:
        loop = loops[thread]
        callback = by_name(loop["callbacks"])[name]
        assert (loop["events"], loop["timers"]) == (0, 1)
        assert 0 < callback["calls"] <= found["seconds"] * 100 + 2
        assert abs(loop["timer_lag"]["count"] - callback["calls"]) <= 2
        for times in [callback["duration"], loop["iteration"]]:
            assert least * 0.86 <= times["median"] <= times["p99"] <= times["longest"]
        rows = sum(row["seconds"] for row in loop["callbacks"])
        assert math.isclose(rows, loop["busy_seconds"], rel_tol=0.1)
        assert loop["busy_seconds"] >= least * (callback["calls"] - 2)
    callbacks = by_name(found["callbacks"])
    assert callbacks["napping"]["blocked_seconds"] > callbacks["napping"]["cpu_seconds"]
    assert callbacks["computing"]["blocked_seconds"] == 0 < callbacks["computing"]["cpu_seconds"]


def test_streams_and_their_bytes_are_counted_from_before_it_looked(host: Host) -> None:
    daemon = Daemon(host)
    for order, streams, kib in [("w", 2, 4096 + 8), ("d", 2, 4096), ("z", 1, 0)]:
        daemon.tell(order)
        [loop] = daemon.top(0.05)["loops"]
        assert (loop["streams"], loop["buffered_bytes"]) == (streams, kib << 10)


def test_a_loop_that_was_stuck_before_it_looked_is_named(host: Host) -> None:
    needs_stacks()
    daemon = Daemon(host)
    daemon.stall("s")
    table = daemon.look("top", "--seconds", "0.2").stdout
    assert re.search(rf"^daemon +{daemon.pid} +100\.0% ", table, re.MULTILINE)
    assert re.search(r"has been stalled for [\d.]+ m?s, in stalling", table)
    assert re.search(r"^100\.0% .* stalling \(daemon\.c:\d+\)$", table, re.MULTILINE)


def test_an_https_server_has_rows_for_the_librarys_own_work(host: Host) -> None:
    program = build(host, "https.c", "-levent_openssl", "-levent", "-lssl", "-lcrypto")
    server = host.start([program])
    server.wait_for_output("served")
    words = ["top", str(server.pid), "--json", "--seconds", "0.5"]
    [loop] = json.loads(succeed(host, [eventide(host), *words]).stdout)["loops"]
    rows = by_name(loop["callbacks"])
    assert {name for name, row in rows.items() if row["is_callback"]} == {"on_request", "on_reply"}
    for work in ["the loop", "I/O", "TLS", "HTTP"]:
        assert rows[f"[eventide: {work}]"]["seconds"] > 0
    assert math.isclose(sum(r["seconds"] for r in rows.values()), loop["busy_seconds"], rel_tol=0.1)
    assert loop["streams"] == 2


def test_libev_and_libevent_in_one_process(host: Host) -> None:
    both = host.start([build(host, "both.c", "-levent", "-lev")], offline=True)
    both.wait_for_output("running")
    words = ["top", str(both.pid), "--json", "--seconds", "0.3"]
    loops = by_name(json.loads(succeed(host, [eventide(host), *words]).stdout)["loops"], "library")
    assert by_name(loops["libev"]["callbacks"])["on_watcher"]["duration"]["longest"] >= 0.002
    assert loops["libev"]["timer_lag"]["count"] > 0
    # It calls the loop once at a time, and sleeps in between.
    assert loops["libevent"]["callbacks"][0]["name"] == "[the program, outside the loop]"


def test_the_screen_follows_keys_and_gives_the_terminal_back(host: Host) -> None:
    needs_stacks()
    daemon = Daemon(host, "spinner", "napper")
    top = shlex.join(map(str, daemon.words("top", "--seconds", "0.2")))
    tmux = ["tmux", "-u", "-S", "socket", "-f", "/dev/null"]
    host.start([*tmux, "-D"], None, offline=True).wait_for(
        (host.directory / "socket").exists, "tmux"
    )
    script = f"echo before; {top}; echo status $?; stty -a | grep -o ' icanon'; sleep 30"
    host.run([*tmux, "new", "-d", "-x", "140", "-y", "30", script])

    def shows(*wanted: str, without: str = "\0") -> None:
        def holds() -> bool:
            screen = host.run([*tmux, "capture-pane", "-p"])
            return all(text in screen for text in wanted) and without not in screen

        wait_until(holds, f"{wanted} on the screen")

    shows("spinner", "timer lag", "buffered", "computing", "napping", without="before")
    host.run([*tmux, "send", "Down", "s"])
    shows("by calls", without="computing")
    daemon.stall("s")
    host.run([*tmux, "send", "Enter"])
    shows("has been stalled", "sleep_until_released")
    host.run([*tmux, "resize-window", "-x", "80", "-y", "24"])
    shows("timer lag", "q quit", without="buffered")
    host.run([*tmux, "resize-window", "-x", "1", "-y", "1"])
    host.run([*tmux, "resize-window", "-x", "80", "-y", "24", ";", "send", "q"])
    shows("status 0", " icanon", without="timer lag")
