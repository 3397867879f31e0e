"""Looking changes nothing in a process, and no process can harm the command."""

import json
import os
import re
import shutil
import signal
from pathlib import Path
from random import Random
from unittest import SkipTest
from xml.etree import ElementTree

from runner.processes import Command, Host, needs_namespaces

from command._daemon import Daemon, by_name, functions, needs_sampling, needs_stacks
from command._support import LIBEVENT, attempt, build, eventide, succeed

BRIEFLY = ("--seconds", "0.1")


def test_a_confined_program_sees_no_interruption_loses_no_signal_and_gains_nothing(
    host: Host,
) -> None:
    needs_sampling(host)
    daemon = Daemon(host)
    daemon.tell("x")

    def belongings() -> list[list[str]]:
        folders = [Path(f"/proc/{daemon.pid}/{part}") for part in ["task", "fd"]]
        return [sorted(entry.name for entry in folder.iterdir()) for folder in folders]

    before = belongings()
    lookers = [
        daemon.start_looking("profile", "--flamegraph", "f.svg", "--rate", "1000", "--trace", "t"),
        daemon.start_looking("watch", "--stall", "1"),
    ]
    lookers[0].wait_for_output("profiling")
    lookers[1].wait_for_output("_start")
    for _ in range(200):
        os.kill(daemon.pid, signal.SIGRTMIN)
    assert "fidgeting" in by_name(daemon.top()["callbacks"])
    daemon.look("stack")
    assert belongings() == before
    assert "TracerPid:\t0" in Path(f"/proc/{daemon.pid}/status").read_text()
    for looker in lookers:
        looker.stop(signal.SIGINT)
    daemon.tell("r")
    assert "0 interruptions, 200 signals" in daemon.process.output().splitlines()
    assert "fidgeting" in lookers[0].output()


def test_timing_ends_by_itself_when_the_last_command_is_killed(host: Host) -> None:
    attached = Daemon(host, "napper")
    attached.wait_for_timing(on=False)
    top = attached.start_looking("top", "--seconds", "30")
    attached.wait_for_timing(on=True)
    profile: Command = [eventide(host), "profile", "--"]
    started = Daemon(host, "napper", program=attached.program, wrapper=profile)
    started.pid = pid_of(host, started)
    host.defer(os.kill, started.pid, signal.SIGKILL)
    assert "napping" in by_name(started.top()["callbacks"])
    for command in [top, started.process]:
        command.popen.kill()
    for daemon in [attached, started]:
        daemon.wait_for_timing(on=False)
    calls = by_name(attached.top()["callbacks"])["napping"]
    assert 0 < calls["seconds"] <= 0.006 * 100 * calls["calls"]


def pid_of(host: Host, daemon: Daemon) -> int:
    """Of the program that a wrapper has started as its child."""
    pids = re.findall(r"^ *(\d+) ", succeed(host, [eventide(host), "ps"]).stdout, re.MULTILINE)

    def is_child(pid: str) -> bool:
        try:
            return f"PPid:\t{daemon.process.pid}\n" in Path(f"/proc/{pid}/status").read_text()
        except OSError:
            return False

    [pid] = filter(is_child, pids)
    return int(pid)


def test_a_process_in_other_mount_pid_and_time_namespaces(host: Host) -> None:
    needs_namespaces()
    needs_sampling(host)
    time = ["--time", "--monotonic", "100000"] if Path("/proc/self/ns/time").exists() else []
    inside = (
        'mount -t tmpfs none private && cp -r lib "$0" private && cd private && exec ./daemon "$@"'
    )
    (host.directory / "private").mkdir()
    wrapper = ["unshare", "--mount", "--pid", *time, "--kill-child", "sh", "-c", inside]
    daemon = Daemon(host, "spinner", wrapper=wrapper, env={"LD_LIBRARY_PATH": "lib"})
    daemon.pid = pid_of(host, daemon)
    found = daemon.top()
    tasks = {int(task.name) for task in Path(f"/proc/{daemon.pid}/task").iterdir()}
    assert {loop["tid"] for loop in found["loops"]} == tasks
    assert found["callbacks"][0]["name"] == "computing"
    daemon.stall("c")
    stack = daemon.look("stack").stdout
    assert re.search(r"busy for (\d+\.\d [um]s|\d\d?\.\d\d s), in stalling", stack)
    assert "busy for 0.0 us" not in stack
    assert functions(stack)[:2] == ["spin_until_released", "stalling"]


def test_a_fork_an_exec_and_an_end_are_each_named(host: Host) -> None:
    program = build(host, "daemon.c", *LIBEVENT)
    for order, words in [("e", "replaced its program by exec"), ("q", "has ended")]:
        daemon = Daemon(host, "napper", program=program)
        lookers = [daemon.start_looking("watch"), daemon.start_looking("profile")]
        lookers.append(daemon.start_looking("metrics", "--listen", "0"))
        for looker in lookers:
            looker.wait_for_output(f"process {daemon.pid}")
        daemon.top(0.2)
        if order == "e":
            daemon.tell("f")
            for looker in lookers:
                looker.wait_for_output("has forked, and its child is left out")
        daemon.send(order)
        for looker in lookers:
            assert looker.popen.wait(30) == 1
            assert words in looker.output()
        assert "napping" in lookers[1].output()


def test_a_user_who_may_not_trace_is_told_what_to_do(host: Host) -> None:
    if os.geteuid() != 0 or "4294967295" not in Path("/proc/self/uid_map").read_text():
        raise SkipTest("only root can be two users")
    daemon = Daemon(host)
    command = shutil.copy(eventide(host), host.directory)
    as_nobody = ["setpriv", "--reuid", "65534", command]
    for verb in ["top", "check"]:
        done = attempt(host, [*as_nobody, verb, str(daemon.pid)])
        assert done.returncode == 1
        assert "it belongs to another user. Run this command with sudo" in done.stderr
    assert "may not trace" in succeed(host, [*as_nobody, "ps"]).stderr


def survives(daemon: Daemon, *verbs: tuple[str, ...]) -> None:
    for verb in verbs:
        done = attempt(daemon.host, daemon.words(*verb))
        assert done.returncode in (0, 1), done.stderr
        assert "\x1b" not in done.stdout + done.stderr


def test_a_block_full_of_nonsense_does_no_harm(host: Host) -> None:
    daemon = Daemon(host, "napper")
    daemon.top(0.05)
    os.kill(daemon.pid, signal.SIGSTOP)
    address, size = daemon.block()
    # The summary and the list of loops come first.
    recording, random = 64 + 8 * 4096, Random(1)
    damages = [
        (recording, random.randbytes(size - recording)),
        (recording, b"\xff" * (size - recording)),
        (24, random.randbytes(recording - 24)),
        (0, random.randbytes(64)),
    ]
    verbs = [("top", *BRIEFLY), ("metrics", *BRIEFLY), ("watch", *BRIEFLY)]
    with Path(f"/proc/{daemon.pid}/mem").open("r+b", buffering=0) as memory:
        for offset, nonsense in damages:
            os.pwrite(memory.fileno(), nonsense, address + offset)
            survives(daemon, *verbs, ("profile", *BRIEFLY, "--trace", "trace.json"))
    assert "memory is damaged" in attempt(host, daemon.words("top")).stderr


def test_a_debug_file_that_is_damaged_or_a_pipe_does_no_harm(host: Host) -> None:
    needs_stacks()
    program, debug = build(host, "daemon.c", "-g", *LIBEVENT), host.directory / "daemon.debug"
    host.run(["objcopy", "--only-keep-debug", program, debug])
    host.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program])
    daemon = Daemon(host, "napper", program=program)
    whole, random = debug.read_bytes(), Random(1)
    for _ in range(5):
        damaged = bytearray(whole)
        for _ in range(100):
            damaged[random.randrange(1024, len(whole))] = random.randrange(256)
        debug.write_bytes(damaged)
        survives(daemon, ("top", *BRIEFLY))
    debug.unlink()
    os.mkfifo(debug)
    assert daemon.top(0.1)["callbacks"][0]["name"].startswith("daemon+0x")


def test_names_stay_text_in_the_terminal_json_svg_and_labels(host: Host) -> None:
    needs_sampling(host)
    name, shown = '\x1b[2J<b>&";\\\n 7', '\\u{1b}[2J<b>&";\\\\n 7'
    program = build(host, "daemon.c", *LIBEVENT)
    host.run(["objcopy", f"--redefine-sym=computing={name}", program])
    daemon = Daemon(host, name, program=program.rename(host.directory / name))
    listing: list[str | Path] = [eventide(host), "ps"]
    for words in [daemon.words("top", *BRIEFLY), daemon.words("stack"), listing]:
        said = succeed(host, words).stdout
        assert shown in said
        assert "\x1b" not in said
    found = daemon.top(0.1)
    assert found["loops"][1]["thread"] == found["callbacks"][0]["name"] == shown
    host.run(["promtool", "check", "metrics"], stdin=daemon.look("metrics", *BRIEFLY).stdout)
    daemon.look("profile", "--seconds", "0.5", "--flamegraph", "flame.svg", "--trace", "trace.json")
    events = json.loads((host.directory / "trace.json").read_text())["traceEvents"]
    assert shown in by_name(events)
    picture = ElementTree.parse(host.directory / "flame.svg")
    assert not [element for element in picture.iter() if element.tag.endswith("}b")]
    assert any("<b>&" in (title.text or "") for title in picture.iter() if "title" in title.tag)
