"""eventide stack, watch, and profile of a running process."""

import json
import re
import signal
import time
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

from runner.processes import Host

from command._daemon import WITHOUT_FRAME_POINTERS, Daemon, functions, needs_sampling, needs_stacks
from command._support import LIBEVENT, TIME, Report, build, eventide, milliseconds, succeed

CALLERS = ["stalling", "event_base_loop"]


def main_stack(daemon: Daemon) -> str:
    return daemon.look("stack").stdout.split("\n\n")[1]


def holds_in_a_row(stack: str, wanted: list[str]) -> bool:
    return f" {' '.join(wanted)} " in f" {' '.join(functions(stack))} "


def test_a_stall_from_before_has_its_whole_stack_with_or_without_frame_pointers(host: Host) -> None:
    needs_sampling(host)
    for flags in [WITHOUT_FRAME_POINTERS, ("-O0",)]:
        daemon = Daemon(
            host, program=build(host, "daemon.c", "-g", *flags, *LIBEVENT, name=flags[0][1:])
        )
        for order, innermost in [("s", "sleep_until_released"), ("c", "spin_until_released")]:
            daemon.stall(order)
            stack = main_stack(daemon)
            daemon.release()
            assert re.search(
                rf"thread {daemon.pid} .*: busy for {TIME}, in stalling \(daemon", stack
            )
            assert holds_in_a_row(stack, [innermost, *CALLERS])
            assert re.search(rf"^    {innermost} \(daemon\.c:\d+\)$", stack, re.MULTILINE)
            assert "main" in functions(stack)
            assert functions(stack)[-1] == "_start"


def test_a_stack_goes_through_a_signal_handler_and_a_waiting_loop_has_one(host: Host) -> None:
    needs_stacks()
    daemon = Daemon(host)
    assert "waiting for events" in (stack := main_stack(daemon))
    assert "event_base_loop" in functions(stack)
    daemon.stall("h")
    stack = main_stack(daemon)
    assert holds_in_a_row(stack, ["sleep_until_released", "on_trap", "[signal]"])
    assert holds_in_a_row(stack, CALLERS)


def test_a_stripped_program_shows_offsets_or_the_names_in_its_debug_file(host: Host) -> None:
    needs_stacks()
    program = build(host, "daemon.c", "-g", *WITHOUT_FRAME_POINTERS, *LIBEVENT)
    symbols = {
        name: int(at, 16) for at, name in re.findall(r"(\w+) t (\w+)", host.run(["nm", program]))
    }
    host.run(["objcopy", "--only-keep-debug", program, "daemon.debug"])
    host.run(["objcopy", "--strip-all", "--add-gnu-debuglink=daemon.debug", program])
    daemon = Daemon(host, program=program)
    daemon.stall("s")
    names = ["sleep_until_released", "stalling"]
    assert holds_in_a_row(main_stack(daemon), names)
    (host.directory / "daemon.debug").unlink()
    assert holds_in_a_row(main_stack(daemon), [f"daemon+{symbols[name]:#x}" for name in names])


def test_watch_tells_of_a_stall_while_it_lasts_and_of_each_when_it_ends(host: Host) -> None:
    needs_stacks()
    daemon = Daemon(host)
    watch = daemon.start_looking("watch", "--stall", "25")
    watch.wait_for_output("watching")
    began = time.time()
    daemon.stall("s")
    watch.wait_for_output("_start")
    line = rf"^(\S+) thread {daemon.pid} \(daemon\): stalled for {TIME} so far, in stalling "
    [when] = re.findall(line, watch.output(), re.MULTILINE)
    assert began <= datetime.fromisoformat(when).timestamp() <= time.time()
    assert holds_in_a_row(watch.output(), ["sleep_until_released", *CALLERS])
    assert "ended" not in watch.output()
    daemon.release()
    watch.wait_for_output("%, was stalling")

    # It cannot look during these two, and still learns of them.
    watch.popen.send_signal(signal.SIGSTOP)
    for order in "m.b.":
        daemon.tell(order)
    watch.popen.send_signal(signal.SIGCONT)
    many, one = (rf"ended after ({TIME}), with {count} callbacks" for count in [51, 2])
    watch.wait_for(lambda: re.search(rf"{many}(.|\n)*{one}", watch.output()), "two more stalls")
    watch.stop(signal.SIGINT)
    assert milliseconds(re.findall(many, watch.output())[0]) >= 100
    assert milliseconds(re.findall(one, watch.output())[-1]) >= 30


def test_watch_tells_of_a_stall_that_began_before_it(host: Host) -> None:
    daemon = Daemon(host)
    daemon.stall("s")
    watch = daemon.start_looking("watch", "--stall", "10")
    watch.wait_for_output("so far")
    daemon.release()
    watch.wait_for_output("stall ended after")


def test_watch_blames_the_programs_own_code_between_two_runs_of_the_loop(host: Host) -> None:
    both = host.start([build(host, "both.c", "-levent", "-lev")], offline=True)
    both.wait_for_output("running")
    watch = host.start([eventide(host), "watch", str(both.pid), "--stall", "4"], None, offline=True)
    watch.wait_for_output("%, was [the program, outside the loop]")


def samples(file: Path) -> dict[str, int]:
    """By each frame's name, of its widest box."""
    titles = ElementTree.parse(file).iter("{http://www.w3.org/2000/svg}title")
    found = (re.fullmatch(r"(.*) \(([\d,]+) samples, .*", title.text or "") for title in titles)
    return dict(sorted((m[1], int(m[2].replace(",", ""))) for m in found if m))


def test_profile_of_a_running_process_has_the_table_the_trace_and_the_flame_graph(
    host: Host,
) -> None:
    needs_sampling(host)
    program = build(host, "daemon.c", *WITHOUT_FRAME_POINTERS, *LIBEVENT)
    daemon = Daemon(host, "spinner", "napper", program=program)
    options = ["--seconds", "1", "--trace", "trace.json", "--flamegraph", "flame.svg"]
    report = Report(daemon.look("profile", *options).stderr)
    assert set(report.callbacks) == {"computing", "napping"}
    assert report.callbacks["napping"].longest >= 6
    assert [loop.title for loop in report.loops] == ["daemon (libevent)"] * 3

    events = json.loads((host.directory / "trace.json").read_text())["traceEvents"]
    naps = [event for event in events if (event["ph"], event["name"]) == ("X", "napping")]
    assert abs(len(naps) - report.calls["napping"]) <= 3
    assert all(nap["pid"] == daemon.pid and nap["dur"] >= 6000 for nap in naps)

    widths = samples(host.directory / "flame.svg")
    assert widths["spinner"] >= widths["computing"] >= widths["spin"] > 0
    assert widths["napper"] >= widths["napping"] >= widths["[blocked]"] > 0
    assert not [name for name in widths if "unwound" in name]


def test_a_flame_graph_follows_a_program_that_it_starts(host: Host) -> None:
    needs_sampling(host)
    program = build(host, "loops.c", *LIBEVENT)
    words = ["profile", "--flamegraph", "flame.svg", "--"]
    succeed(host, [eventide(host), *words, "sh", "-c", f"{program} flood 5; true"])
    widths = samples(host.directory / "flame.svg")
    assert widths["main"] >= widths["blocker"] >= widths["pause_ms"] > 0
    succeed(host, [eventide(host), *words, "true"])
    assert "blocker" not in samples(host.directory / "flame.svg")
