"""EVENTIDE_SLOW_MS, and what a setuid program makes of our variables."""

import os
import re
import shutil
import socket
import time
from datetime import datetime
from pathlib import Path
from unittest import SkipTest

from runner.processes import Host, needs_namespaces

from command._daemon import Daemon
from command._support import LIBEVENT, Report, build, eventide, succeed

WARNING = re.compile(r"eventide: callback (.+) ran for ([\d.]+) ms")


def run(host: Host, limit: str, *command: str | Path) -> tuple[str, str]:
    done = succeed(host, command, EVENTIDE_SLOW_MS=limit, LD_LIBRARY_PATH=f"{host.prefix}/lib")
    return done.stdout, done.stderr


def test_a_slow_callback_is_logged_by_offset_or_by_name(host: Host) -> None:
    for subject, libraries in [("loops.c", LIBEVENT), ("ev_loops.c", ("-lev",))]:
        program = build(host, subject, *libraries)
        address = re.findall(r"(\w+) T blocker$", host.run(["nm", program]), re.MULTILINE)[0]
        name, took = WARNING.findall(run(host, "50", program, "block")[1])[0]
        assert name == f"{program.name}+{int(address, 16):#x}"
        assert float(took) >= 60
        exported = build(host, subject, "-rdynamic", *libraries)
        name, _ = WARNING.findall(run(host, " 50\r\n", exported, "block")[1])[0]
        assert name.startswith(f"blocker ({program.name}+0x")


def test_it_works_in_a_static_link(host: Host) -> None:
    program = build(host, "loops.c", f"{host.prefix}/lib/libevent.a")
    assert "callback loops+0x" in run(host, "50", program, "block")[1]


def test_nothing_is_logged_below_the_limit_or_with_none(host: Host) -> None:
    program = build(host, "loops.c", *LIBEVENT)
    for limit in ["20000", "0", ""]:
        assert run(host, limit, program, "block") == ("", "")
    complaint = "[warn] eventide: EVENTIDE_SLOW_MS=50ms is not a whole number of milliseconds\n"
    assert run(host, "50ms", program, "block") == ("", complaint)


def test_past_ten_lines_the_log_hook_gets_only_what_is_worse(host: Host) -> None:
    hooked, errors = run(host, "1", build(host, "loops.c", *LIBEVENT), "flood")
    assert not errors
    *lines, last = hooked.splitlines()
    assert all(line.startswith("2 eventide: callback loops+0x") for line in lines[:10])
    assert lines[9].endswith("only longer ones are logged for up to 10 s")
    assert last == "done"
    assert float(WARNING.findall(lines[-1])[0][1]) >= 300
    times = [int(float(took)) for _, took in WARNING.findall(hooked)]
    assert all(took > max(times[:index]) for index, took in enumerate(times) if index >= 10)


def test_what_was_not_logged_is_counted(host: Host) -> None:
    program = build(host, "loops.c", *LIBEVENT)
    lines = run(host, "100", "faketime", "-f", "+0 x100", program, "flood", "200")[0].splitlines()
    counts = re.findall(r"(\d+) more slow callbacks were not logged", "\n".join(lines))
    assert counts
    assert all(int(count) > 0 for count in counts)


def test_many_short_calls_in_one_iteration_give_a_line_with_time_and_thread(host: Host) -> None:
    daemon, began = Daemon(host, env={"EVENTIDE_SLOW_MS": "90"}), time.time()
    daemon.tell("m")
    daemon.process.wait_for_output("iteration")
    line = (
        r"eventide: one iteration of the loop took ([\d.]+) ms for 51 callbacks, the longest"
        rf" [\d.]+ ms in daemon\+0x\w+, at (\S+) in thread {daemon.pid} of process {daemon.pid}$"
    )
    [(took, when)] = re.findall(line, daemon.process.output(), re.MULTILINE)
    assert float(took) >= 100
    assert began <= datetime.fromisoformat(when).timestamp() <= time.time()


def test_check_and_prepare_watchers_are_part_of_the_iteration(host: Host) -> None:
    ours = f"-I{host.prefix}/include", f"-L{host.prefix}/lib"
    errors = run(host, "100", build(host, "watchers.c", *ours, *LIBEVENT))[1]
    [(took, calls)] = re.findall(r"the loop took ([\d.]+) ms for (\d+) callbacks", errors)
    assert float(took) >= 120
    assert int(calls) >= 61


def test_the_log_file_outlasts_closed_descriptors_deletion_and_a_change_of_user(host: Host) -> None:
    program, log = build(host, "daemon.c", *LIBEVENT), host.write("slow.log", "kept\n")
    can_change_user = "4294967295" in Path("/proc/self/uid_map").read_text() and os.geteuid() == 0
    for order in ".kDu" if can_change_user else ".kD":
        variables = {"EVENTIDE_SLOW_MS": "25", "EVENTIDE_LOG": "slow.log"}
        daemon = Daemon(host, program=program, env=variables)
        if order == "D":
            assert log.read_text().startswith("kept\neventide: callback")
            log.unlink()
        for each in order + "b.":
            daemon.tell(each)
        assert f"of process {daemon.pid}\n" in log.read_text()
        assert "eventide" not in daemon.process.output()


def test_a_log_file_that_cannot_be_opened_is_named_and_loses_no_line(host: Host) -> None:
    daemon = Daemon(host, env={"EVENTIDE_SLOW_MS": "25", "EVENTIDE_LOG": "no/such"})
    daemon.tell("b")
    daemon.process.wait_for_output("ran for")
    assert "cannot open EVENTIDE_LOG=no/such: No such file" in daemon.process.output()


def test_the_log_can_be_syslog(host: Host) -> None:
    needs_namespaces()
    (host.directory / "dev").mkdir()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        syslog.bind(str(host.directory / "dev/log"))
        syslog.settimeout(30)
        wrapper = ["unshare", "--mount", "sh", "-c", 'mount --bind dev /dev && exec "$0" "$@"']
        variables = {"EVENTIDE_SLOW_MS": "25", "EVENTIDE_LOG": "syslog"}
        Daemon(host, wrapper=wrapper, env=variables).tell("b")
        assert re.match(rb"<12>.* daemon: eventide: ", syslog.recv(2000))


def test_a_setuid_program_ignores_the_variables(host: Host) -> None:
    if os.geteuid() != 0 or os.statvfs(host.directory).f_flag & os.ST_NOSUID:
        raise SkipTest("only root can make a program of another user's, where setuid is allowed")
    program = build(host, "loops.c", f"{host.prefix}/lib/libevent.a")
    # Through `env`, because the command itself refuses a setuid program.
    command: list[str | Path] = [eventide(host), "profile", "--", "env", program, "block"]
    plain = succeed(host, command, EVENTIDE_SLOW_MS="50").stderr
    assert WARNING.search(plain)
    assert Report(plain).calls == {"blocker": 2, "victim": 1}
    shutil.chown(program, "nobody")
    program.chmod(0o4755)
    privileged = succeed(host, command, EVENTIDE_SLOW_MS="50").stderr
    assert not WARNING.search(privileged)
    assert "nothing was recorded" in privileged
