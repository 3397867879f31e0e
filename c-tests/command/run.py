"""eventide run."""

import shutil
from pathlib import Path

from runner.processes import EVENT_LIBRARY, Host

from command import _installed
from command._support import LIBEVENT, attempt, build, eventide, succeed, system_library


def libraries(host: Host, *command: str | Path) -> set[str]:
    """The event libraries that `which` has mapped, once it has said that eventide serves it."""
    said = succeed(host, [eventide(host), "run", "--", *command]).stdout
    assert said.startswith("eventide"), said
    return set(EVENT_LIBRARY.findall(said))


def test_it_becomes_memcached(host: Host) -> None:
    _installed.serves_memcached(host, [eventide(host), "run", "--"], host.prefix / "lib")


def test_both_libraries_give_the_version_of_the_command(host: Host) -> None:
    version = succeed(host, [eventide(host), "--version"]).stdout
    for header, library in [("event2/event.h", "-levent"), ("ev.h", "-lev")]:
        main = 'int main(void) { printf("eventide %s\\n", eventide_version()); }'
        source = host.write("version.c", f"#include <{header}>\n#include <stdio.h>\n{main}")
        program = host.compile(str(source), library)
        assert succeed(host, [eventide(host), "run", "--", program]).stdout == version


def test_each_abi_gets_its_own_library_through_a_script_too(host: Host) -> None:
    script = host.write("script", '#!/bin/sh\nexec "$@"\n')
    script.chmod(0o755)
    program, ev_program = build(host, "which.c", *LIBEVENT), build(host, "which_ev.c", "-lev")
    assert succeed(host, [program]).stdout.startswith("other")
    lib = host.prefix / "lib"
    for wrapper in [[], [script]]:
        parts = {f"{lib}/libevent-2.1.so.7", f"{lib}/libevent_pthreads-2.1.so.7"}
        assert libraries(host, *wrapper, program) == parts
        assert libraries(host, *wrapper, ev_program) == {f"{lib}/libev.so.4"}


def test_it_wins_over_an_rpath_to_another_copy(host: Host) -> None:
    for theirs in [
        system_library(host).parent,
        "/usr/$LIB",
        "/usr/${LIB}",
        "/$PLATFORM/../usr/$LIB",
    ]:
        program = build(host, "which.c", *LIBEVENT, f"-Wl,--disable-new-dtags,-rpath,{theirs}")
        assert {Path(path).parent for path in libraries(host, program)} == {host.prefix / "lib"}


def test_it_wins_over_another_copy_in_ld_preload_and_keeps_the_rest(host: Host) -> None:
    program = build(host, "which.c", *LIBEVENT)
    theirs = system_library(host)
    for preload in [str(theirs), str(theirs.resolve()), "libevent_core-2.1.so.7"]:
        for wrapper in [[], ["env"]]:
            command: list[str | Path] = [eventide(host), "run", "--", *wrapper, program]
            said = succeed(host, command, LD_PRELOAD=f"libm.so.6 {preload}").stdout
            assert {Path(path).parent for path in EVENT_LIBRARY.findall(said)} == {
                host.prefix / "lib"
            }
            assert "/libm.so.6" in said


def test_arguments_status_and_search_path_pass_through(host: Host) -> None:
    script = 'printf "%s|" "$LD_LIBRARY_PATH" "$@"; exit 7'
    words = ["sh", "-c", script, "sh", "--help", "", "a b", "--"]
    done = attempt(host, [eventide(host), "run", "--", *words], LD_LIBRARY_PATH="/theirs")
    assert (done.returncode, done.stdout) == (7, f"{host.prefix}/lib:/theirs|--help||a b|--|")


def test_the_program_inherits_the_signals_as_they_were(host: Host) -> None:
    show = "grep -E '^Sig(Ign|Blk)' /proc/self/status"
    for setup in ["", "trap '' PIPE HUP;"]:
        plain = succeed(host, ["sh", "-c", f"{setup} exec {show}"]).stdout
        for verb in ["run", "profile"]:
            through = f'{setup} exec "$0" {verb} -- {show}'
            assert succeed(host, ["sh", "-c", through, eventide(host)]).stdout == plain


def test_what_cannot_start_ends_as_in_a_shell(host: Host) -> None:
    host.write("plain", "text")
    for program, status in [("absent", 127), ("./absent", 127), ("./plain", 126)]:
        done = attempt(host, [eventide(host), "run", "--", program])
        assert done.returncode == status
        assert done.stderr.startswith(f"eventide: {program}: ")


def test_a_program_that_would_stay_on_its_own_copy_is_refused(host: Host) -> None:
    program = build(host, "which.c", "-Wl,-Bstatic", *LIBEVENT, "-Wl,-Bdynamic")
    done = attempt(host, [eventide(host), "run", "--", program])
    assert (done.returncode, done.stdout) == (1, "")
    assert "links libevent statically" in done.stderr


def test_a_copy_of_the_command_says_that_it_has_no_libraries(host: Host) -> None:
    (host.directory / "alone/bin").mkdir(parents=True)
    copy = shutil.copy(eventide(host), host.directory / "alone/bin")
    done = attempt(host, [copy, "run", "--", "true"])
    assert done.returncode == 1
    assert f"libraries are not in {host.directory}/alone/lib" in done.stderr
