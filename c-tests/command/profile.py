"""eventide profile. The subjects sleep in their callbacks, so every time has a lower bound."""

import json
import os
import re
import signal
from collections import Counter
from pathlib import Path
from typing import Any

from runner.processes import Host, connect, wait_until

from command._installed import MEMCACHED, PORT
from command._support import LIBEVENT, Report, attempt, build, eventide, succeed

TRACE_CAPACITY = 1 << 19


def profile(host: Host, *command: str | Path, status: int = 0) -> Report:
    done = attempt(host, [eventide(host), "profile", "--trace", "trace.json", "--", *command])
    assert done.returncode == status, done.stderr
    assert "callback" not in done.stdout
    return Report(done.stderr)


def trace(host: Host, phase: str) -> list[dict[str, Any]]:
    events = json.loads((host.directory / "trace.json").read_text())["traceEvents"]
    return [event for event in events if event["ph"] == phase]


def shows_the_blocked_loop(host: Host, report: Report, title: str) -> None:
    assert report.calls == {"blocker": 2, "victim": 1}
    blocker = report.callbacks["blocker"]
    assert blocker.longest >= 60
    assert blocker.total >= blocker.longest + 19.8
    [loop] = report.loops
    assert (loop.title, loop.timers) == (title, 3)
    assert loop.most_late >= 59
    assert loop.busy_percent > 0
    first, second, third = trace(host, "X")
    assert [first["name"], second["name"], third["name"]] == ["blocker", "victim", "blocker"]
    assert first["dur"] >= 60_000
    assert second["ts"] >= first["ts"] + first["dur"]


def test_calls_times_and_lateness_on_libevent(host: Host) -> None:
    report = profile(host, build(host, "loops.c", "-g", *LIBEVENT), "block")
    shows_the_blocked_loop(host, report, "loops (libevent)")
    assert re.fullmatch(r"loops\.c:\d+", report.callbacks["blocker"].place)


def test_calls_times_and_lateness_on_libev(host: Host) -> None:
    report = profile(host, build(host, "ev_loops.c", "-lev"))
    shows_the_blocked_loop(host, report, "ev_loops (libev)")


def test_a_loop_that_waits_is_not_busy_and_one_that_never_does_is(host: Host) -> None:
    program = build(host, "loops.c", *LIBEVENT)
    assert profile(host, program, "idle").loops[0].busy_percent < 50
    assert profile(host, program, "many", "1000").loops[0].busy_percent == 100


def test_a_stripped_program_is_named_by_offset_or_from_its_debug_file(host: Host) -> None:
    program = build(host, "loops.c", "-g", *LIBEVENT)
    address = re.findall(r"(\w+) t quick$", host.run(["nm", program]), re.MULTILINE)[0]
    host.run(["objcopy", "--only-keep-debug", "--compress-debug-sections", program, "loops.debug"])
    host.run(["objcopy", "--strip-all", "--add-gnu-debuglink=loops.debug", program])
    assert profile(host, program, "many", "5").callbacks["quick"].place.startswith("loops.c:")
    (host.directory / "loops.debug").unlink()
    assert profile(host, program, "many", "5").calls == {f"loops+{int(address, 16):#x}": 5}


def test_threads_forked_children_and_daemons_are_covered(host: Host) -> None:
    report = profile(host, "env", build(host, "loops.c", *LIBEVENT), "family")
    assert report.calls == {"quick": 4 * 1000}
    threads = Counter((event["pid"], event["tid"]) for event in trace(host, "X"))
    assert threads == {(loop.pid, loop.thread): 1000 for loop in report.loops}
    assert sorted(Counter(pid for pid, _ in threads).values()) == [1, 1, 2]


def test_a_full_trace_keeps_the_latest_calls_and_says_so(host: Host) -> None:
    calls = TRACE_CAPACITY + 1000
    report = profile(host, build(host, "loops.c", *LIBEVENT), "many", str(calls))
    assert report.calls == {"quick": calls}
    assert "dropped 1000 calls" in report.text
    text = (host.directory / "trace.json").read_text()
    assert text.count('"X"') == TRACE_CAPACITY
    assert '"droppedCalls":1000' in text


def test_a_full_table_of_loops_says_so(host: Host) -> None:
    report = profile(host, build(host, "loops.c", *LIBEVENT), "bases", "5000")
    assert report.calls == {"quick": 5000}
    assert re.search(r"^Dropped \d+ loops", report.text, re.MULTILINE)


def test_a_killed_program_keeps_its_records(host: Host) -> None:
    report = profile(host, build(host, "loops.c", *LIBEVENT), "die", status=128 + signal.SIGKILL)
    assert report.calls == {"quick": 10, "fatal": 1}
    assert "fatal had not returned after" in report.text
    assert len(trace(host, "X")) == 10
    assert [event["name"] for event in trace(host, "B")] == ["fatal"]


def test_a_call_outside_any_loop_that_never_returns_is_named(host: Host) -> None:
    report = profile(host, build(host, "loops.c", *LIBEVENT), "leave")
    assert report.calls == {"leaver": 1}
    assert "leaver had not returned." in report.text


def test_ctrl_c_in_a_terminal_ends_memcached_and_prints_the_table(host: Host) -> None:
    keyboard, terminal = os.openpty()
    attach = f'exec setsid --ctty "$@" <{os.ttyname(terminal)}'
    words: list[str | Path] = [eventide(host), "profile", "--", *MEMCACHED, "-t", "2"]
    profiler = host.start(["sh", "-c", attach, "sh", *words], None)
    profiler.wait_for_port(PORT)
    with connect(PORT) as client, client.makefile("rb") as replies:
        for _ in range(50):
            client.sendall(b"get k\r\n")
            assert replies.readline() == b"END\r\n"
    os.write(keyboard, b"\x03")
    profiler.wait_for_output("most late")
    report = Report(profiler.output())
    assert len({loop.thread for loop in report.loops}) == 3
    assert all(loop.title == "memcached (libevent)" for loop in report.loops)
    # A call may serve up to 20 requests.
    assert max(report.calls.values()) >= 3
    wait_until(lambda: not Path(f"/proc/{report.loops[0].pid}").exists(), "memcached to end")
    os.close(keyboard)
    os.close(terminal)


def test_a_terminal_that_hangs_up_on_it_as_session_leader_reaches_the_program(host: Host) -> None:
    keyboard, terminal = os.openpty()
    attach = f'exec setsid --ctty "$@" <{os.ttyname(terminal)}'
    words: list[str | Path] = [eventide(host), "profile", "--", build(host, "loops.c", *LIBEVENT)]
    profiler = host.start(["sh", "-c", attach, "sh", *words, "hang"], None, offline=True)
    profiler.wait_for_output("hanging")
    os.close(terminal)
    os.close(keyboard)
    assert profiler.popen.wait(10) == 128 + signal.SIGHUP
    assert "stuck had not returned" in profiler.output()


def test_only_mangled_names_are_demangled(host: Host) -> None:
    for symbol, shown in [("f", "f"), ("Pi", "Pi"), ("_ZN4shop4sellEi", "shop::sell(int)")]:
        program = build(host, "loops.c", f"-Dquick={symbol}", *LIBEVENT)
        assert profile(host, program, "many", "5").calls == {shown: 5}


def test_the_rows_add_up_to_the_busy_time(host: Host) -> None:
    text = profile(host, build(host, "http.c", "-levent")).text
    rows = re.findall(r"^ *([\d.]+)% +[\d.]+ [um]?s  (.+)$", text, re.MULTILINE)
    assert {"the callbacks above", "[eventide: HTTP]"} <= {title for _, title in rows}
    assert 99.5 <= sum(float(share) for share, _ in rows) <= 100.5


def test_a_stop_that_the_program_ignores_still_gives_the_table(host: Host) -> None:
    program = build(host, "loops.c", *LIBEVENT)
    profiler = host.start([eventide(host), "profile", "--", program, "hang"], None)
    profiler.wait_for_output("hanging")
    profiler.stop(signal.SIGINT, 128 + signal.SIGINT)
    report = Report(profiler.output())
    os.kill(report.loops[0].pid, signal.SIGKILL)
    assert "is still running" in report.text
    assert "stuck had not returned after" in report.text
    assert report.callbacks["stuck"].longest >= 2000


def test_it_says_when_there_is_nothing_to_show_or_nowhere_to_write(host: Host) -> None:
    assert "no process loaded eventide" in profile(host, "false", status=1).text
    done = attempt(host, [eventide(host), "profile", "--trace", "no/such", "--", "touch", "ran"])
    assert done.returncode == 1
    assert "cannot write the trace to no/such" in done.stderr
    assert not (host.directory / "ran").exists()


def test_the_trace_file_is_replaced_only_once_the_program_has_run(host: Host) -> None:
    old = "kept" * 1000
    file = host.write("trace.json", old)
    command: list[str | Path] = [eventide(host), "profile", "--trace"]
    assert attempt(host, [*command, file, host.write("server.conf", "")]).returncode == 126
    assert file.read_text() == old
    profile(host, build(host, "loops.c", *LIBEVENT), "many", "5")
    assert len(trace(host, "X")) == 5
    assert "traceEvents" in succeed(host, [*command, "/dev/stdout", "true"]).stdout


def test_a_stale_variable_does_no_harm(host: Host) -> None:
    command: list[str | Path] = [eventide(host), "run", "--", build(host, "loops.c", *LIBEVENT)]
    file = host.write("file", "kept")
    for value in ["", "/absent", "file", ".:/dev/null", "x" * 5000]:
        assert not succeed(host, [*command, "many", "5"], EVENTIDE_PROFILE=value).stderr
    assert file.read_text() == "kept"
