"""eventide ps, and eventide check PID."""

import os
import re
import shutil
from pathlib import Path

from runner.processes import Host

from command._daemon import Daemon
from command._support import LIBEVENT, attempt, build, eventide, succeed, system_library


def test_each_copy_is_told_apart_and_only_eventide_passes(host: Host) -> None:
    program = build(host, "daemon.c", *LIBEVENT)
    ours, theirs = host.prefix / "lib/libevent-2.1.so.7", system_library(host)
    linked = build(host, "daemon.c", "-s", host.prefix / "lib/libevent.a", name="linked")
    static = build(
        host, "daemon.c", "-s", "-Wl,-Bstatic", "-levent", "-Wl,-Bdynamic", name="static"
    )

    def start(file: Path, preload: str = "") -> int:
        return Daemon(host, program=file, env={"LD_LIBRARY_PATH": "", "LD_PRELOAD": preload}).pid

    cases = [
        (Daemon(host, program=program).pid, "eventide", "runs on eventide"),
        (start(program, f"{ours}:{theirs.with_name('libevent_core-2.1.so.7')}"), "eventide", ""),
        (start(linked), "eventide", f"linked into {linked}"),
        (start(program), "another copy", f"Restart it as `eventide run -- {program} ...`"),
        (start(static), "another copy", "Link it again"),
    ]
    listing = succeed(host, [eventide(host), "ps"]).stdout
    for pid, maker, words in cases:
        [row] = re.findall(rf"^ *{pid} .*", listing, re.MULTILINE)
        assert f"  {maker}" in row
        done = attempt(host, [eventide(host), "check", str(pid)])
        assert done.returncode == (maker != "eventide")
        assert words in done.stdout
    assert not re.search(rf"^ *{os.getpid()} ", listing, re.MULTILINE)
    assert Daemon(host, "spinner", program=linked).top()["callbacks"]


def test_eventide_behind_another_copy_does_not_pass(host: Host) -> None:
    ours = host.prefix / "lib/libevent-2.1.so.7"
    first = system_library(host).with_name("libevent_core-2.1.so.7")
    daemon = Daemon(host, env={"LD_PRELOAD": f"{first}:{ours}"})
    for verb in ["check", "top"]:
        done = attempt(host, daemon.words(verb))
        assert done.returncode == 1
        assert "the other copy comes first" in done.stdout + done.stderr


def test_a_process_with_neither_library_or_none_at_all_is_explained(host: Host) -> None:
    sleeper = host.start(["sleep", "30"], offline=True)
    for verb in [["check"], ["top"], ["stack"], ["watch"], ["metrics"], ["profile", "--pid"]]:
        for pid, words in [(sleeper.pid, "neither libevent nor libev"), (1 << 23, "no process")]:
            done = attempt(host, [eventide(host), *verb, str(pid)])
            assert done.returncode == 1
            assert words in done.stdout + done.stderr
            assert "eventide ps" in done.stdout + done.stderr


def test_a_wrapper_that_only_inherited_the_preload_is_marked(host: Host) -> None:
    preload = {"LD_PRELOAD": str(host.prefix / "lib/libev.so.4")}
    wrapper = host.start(["sleep", "30"], offline=True, env=preload)
    wrapper.wait_for(
        lambda: "with no loop" in attempt(host, [eventide(host), "check", str(wrapper.pid)]).stdout,
        "the answer",
    )


def test_another_version_passes_the_check_but_is_not_read(host: Host) -> None:
    library = Path(shutil.copy(host.prefix / "lib/libevent-2.1.so.7", host.directory))
    note = rb"(\x09\0\0\0.\0\0\0)....(eventide\0\0\0\0....)\d"
    other, count = re.subn(note, rb"\g<1>next\g<2>9", library.read_bytes(), flags=re.DOTALL)
    assert count == 1
    library.write_bytes(other)
    daemon = Daemon(host, env={"LD_PRELOAD": str(library)})
    assert "runs on eventide 9." in daemon.look("check").stdout
    done = attempt(host, daemon.words("top"))
    assert done.returncode == 1
    assert "Use the command of that release" in done.stderr


def test_a_library_that_was_upgraded_under_the_process_still_serves(host: Host) -> None:
    library = Path(shutil.copy(host.prefix / "lib/libevent-2.1.so.7", host.directory))
    daemon = Daemon(host, "spinner", env={"LD_PRELOAD": str(library)})
    library.unlink()
    assert "replaced since it was loaded" in daemon.look("check").stdout
    assert daemon.top()["callbacks"][0]["name"] == "computing"


def test_a_program_whose_name_is_a_number_is_still_a_program(host: Host) -> None:
    build(host, "which.c", *LIBEVENT, name="2048")
    done = succeed(host, [eventide(host), "check", "2048"], PATH=str(host.directory))
    assert "eventide can serve it" in done.stdout
