"""eventide check."""

import os
from pathlib import Path

from runner.processes import Host

from command._support import LIBEVENT, attempt, build, eventide


def expect(host: Host, program: str | Path, status: int, *phrases: str) -> None:
    done = attempt(host, [eventide(host), "check", program])
    said = done.stdout + done.stderr
    assert done.returncode == status, said
    assert all(phrase in said for phrase in phrases), said
    assert "panicked" not in said


def compile_text(host: Host, name: str, text: str, *flags: str | Path) -> Path:
    host.run(["cc", "-fPIC", host.write("source.c", text), "-o", name, *flags])
    return host.directory / name


def calling(host: Host, function: str, *flags: str | Path) -> Path:
    text = f"int {function}(void); int main(void) {{ return {function}(); }}"
    return compile_text(host, "program", text, *flags)


def library(host: Host, soname: str, text: str, *flags: str | Path) -> Path:
    return compile_text(host, soname, text, "-shared", f"-Wl,-soname,{soname}", *flags)


def test_real_programs_of_both_abis_are_served(host: Host) -> None:
    expect(host, "memcached", 0, "can serve it", "libevent-2.1.so.7")
    expect(host, "nghttpd", 0, "can serve it", "libev.so.4")


def test_a_use_through_a_library_counts_and_nothing_is_run(host: Host) -> None:
    text = """int creat(const char *, int); int event_init(void);
        __attribute__((constructor)) void loaded(void) { creat("ran", 0600); }
        int work(void) { return !event_init(); }"""
    middle = library(host, "libmiddle.so", text, "-levent")
    program = calling(host, "work", middle, "-Wl,-rpath,$ORIGIN")
    expect(host, program, 0, "libevent-2.1.so.7 (through", "libmiddle.so")
    expect(host, middle, 0, "can serve it")
    assert not (host.directory / "ran").exists()
    host.run([program])
    assert (host.directory / "ran").exists()
    middle.unlink()
    expect(host, program, 1, "needs libmiddle.so, which was not found", "Install that library")


def test_a_program_that_uses_neither(host: Host) -> None:
    expect(host, "cat", 1, "uses neither libevent nor libev", "check that file instead")
    expect(host, eventide(host), 1, "uses neither")


def test_a_static_link_is_found_in_a_stripped_program(host: Host) -> None:
    def static(subject: str, *flags: str) -> Path:
        return build(host, subject, "-s", "-Wl,-Bstatic", *flags, "-Wl,-Bdynamic", "-lm")

    expect(host, static("which.c", *LIBEVENT), 1, "links libevent statically", "Link it again")
    expect(host, static("which_ev.c", "-lev"), 1, "links libev statically")
    expect(host, static("which.c", f"-L{host.prefix}/lib", *LIBEVENT), 0, "eventide linked in")
    expect(host, static("which_ev.c", f"-L{host.prefix}/lib", "-lev"), 0, "eventide linked in")


def test_a_static_link_is_found_in_a_library(host: Host) -> None:
    text = "int ev_default_loop(int); int work(void) { return !ev_default_loop(0); }"
    flags = [f"-L{host.prefix}/lib", "-Wl,-Bstatic", "-lev", "-Wl,-Bdynamic"]
    program = calling(
        host, "work", library(host, "libmiddle.so", text, *flags), "-Wl,-rpath,$ORIGIN"
    )
    expect(host, program, 0, "eventide linked in")
    # This stands in for a library that has libev's source compiled into it.
    library(
        host,
        "libmiddle.so",
        'char *getenv(const char *); int work(void) { return !getenv("LIBEV_FLAGS"); }',
    )
    expect(host, program, 1, "links libev (through", "libmiddle.so) statically")


def test_a_library_that_several_modules_use_is_named_once(host: Host) -> None:
    text = "int event_init(void); int work(void) { return !event_init(); }"
    middle = library(host, "libmiddle.so", text, "-levent")
    program = calling(host, "work", "-Wl,--no-as-needed,-rpath,$ORIGIN", middle, "-levent")
    expect(host, program, 0, "It uses libevent-2.1.so.7.\n")


def test_another_soname(host: Host) -> None:
    for soname in ["libevent-2.0.so.5", "libevent_core-2.1.so.6", "libev.so.3"]:
        other = library(host, soname, "int old(void) { return 0; }")
        expect(host, calling(host, "old", other), 1, f"needs {soname}, which is not", "Rebuild")


def test_a_symbol_that_only_the_reference_exports(host: Host) -> None:
    program = calling(host, "evmap_io_add_", "-levent")
    expect(host, program, 1, "imports what eventide lacks: evmap_io_add_", "Rebuild")


def test_setuid_and_setgid(host: Host) -> None:
    program = build(host, "which.c", *LIBEVENT)
    for mode, kind in [(0o4755, "is setuid"), (0o2755, "is setgid")]:
        program.chmod(mode)
        expect(host, program, 1, kind, "Run a plain copy")


def test_a_setuid_program_that_was_linked_with_eventide_passes(host: Host) -> None:
    lib = host.prefix / "lib"
    for flags, status, phrase in [
        ([f"-Wl,-rpath,{lib}", *LIBEVENT], 0, "can serve it"),
        ([f"-L{lib}", "-Wl,-Bstatic", *LIBEVENT, "-Wl,-Bdynamic"], 0, "eventide linked in"),
        ([f"-Wl,-rpath,$ORIGIN/{os.path.relpath(lib, host.directory)}", *LIBEVENT], 1, "is setuid"),
    ]:
        program = build(host, "which.c", *flags)
        program.chmod(0o4755)
        expect(host, program, status, phrase)


def test_what_is_no_program_gets_a_plain_message(host: Host) -> None:
    os.mkfifo(host.directory / "pipe")
    expect(host, "./absent", 1, "./absent: No such file")
    expect(host, "absent", 1, "no such program in PATH")
    expect(host, "./pipe", 1, "not a regular file")
    expect(host, host.directory, 1, "not a regular file")
    expect(host, host.write("empty", ""), 1, "not an ELF program")
    expect(host, host.write("script", "#!/bin/sh\n"), 1, "a script")
    expect(host, host.write("a\x1b[2J", "text"), 1, r"a\u{1b}[2J: not an ELF program")


def test_a_damaged_or_foreign_file_gets_a_plain_message(host: Host) -> None:
    program = build(host, "which.c", *LIBEVENT)
    whole = program.read_bytes()
    for size in [4, 63, 64, 1000, len(whole) - 1]:
        program.write_bytes(whole[:size])
        expect(host, program, 1, "a damaged ELF file")
    program.write_bytes(whole[:18] + b"\x15\x00" + whole[20:])
    expect(host, program, 1, "another architecture")
