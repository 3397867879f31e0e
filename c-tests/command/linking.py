"""A build against the prefix, held against the same build against the reference."""

import re
import shlex
import shutil
from pathlib import Path

from runner.processes import EVENT_LIBRARY, Host

from command._installed import sonames
from command._support import attempt, build, eventide, succeed, system_library

NAMES = ["event", "event_core", "event_extra", "event_pthreads", "event_openssl"]
CALLS = {
    "core": "event_base_new",
    "extra": "evhttp_new",
    "pthreads": "evthread_use_pthreads",
    "openssl": "bufferevent_openssl_get_ssl",
}


def offered(host: Host, library: Path) -> set[str]:
    return set(host.run(["nm", "--dynamic", "--defined-only", "--just-symbols", library]).split())


def object_calling(host: Host, parts: str) -> str:
    """A program that the loader must find a function of each part for."""
    calls = [CALLS[part] for part in parts.split()]
    text = "".join(f"void {call}(void); void (*to_{call})(void) = {call};\n" for call in calls)
    main = "int main(void) { return !event_get_version(); }"
    source = host.write("calls.c", f"{text}const char *event_get_version(void); {main}")
    host.run(["cc", "-c", source])
    return "calls.o"


def check_alike(host: Host, main: str, theirs: list[str], ours: list[str]) -> None:
    host.run(["cc", main, "-o", "theirs", *theirs])
    host.run(["cc", main, "-o", "ours", *ours])
    program = host.directory / "ours"
    assert sonames(host, program) == sonames(host, host.directory / "theirs"), ours
    succeed(host, [program])
    succeed(host, [program], LD_LIBRARY_PATH=str(host.prefix / "lib"))


def test_each_name_offers_the_functions_that_the_references_does(host: Host) -> None:
    ours = {name: offered(host, host.prefix / f"lib/lib{name}.so") for name in NAMES}
    theirs = {
        name: offered(host, system_library(host).with_name(f"lib{name}.so")) for name in NAMES
    }
    everything = offered(host, host.prefix / "lib/libevent-2.1.so.7")
    common = everything & set().union(*theirs.values())
    for name in NAMES:
        assert ours[name] & common == theirs[name] & common, name
    assert sorted(call for name in NAMES[1:] for call in ours[name]) == sorted(everything)


def test_a_program_records_the_same_sonames_and_starts_on_both(host: Host) -> None:
    for parts, lines in {
        "core": ["event", "event_core", "event event_core event_extra event_pthreads"],
        "core extra": ["event", "event_extra event_core", "event_core event"],
        "core pthreads": ["event event_pthreads", "event_pthreads event_core"],
        "core openssl": ["event event_openssl", "event_openssl event_core"],
    }.items():
        main = object_calling(host, parts)
        for line in lines:
            for choice in ["-Wl,--as-needed", "-Wl,--no-as-needed"]:
                flags = [choice, *(f"-l{name}" for name in line.split())]
                check_alike(host, main, flags, [f"-L{host.prefix}/lib", *flags])


def test_so_does_one_built_with_pkg_config(host: Host) -> None:
    for parts, packages in [
        ("core extra", "libevent"),
        ("core", "libevent_core"),
        ("core extra", "libevent_extra libevent_core"),
        ("core pthreads", "libevent_pthreads"),
        ("core openssl", "libevent_openssl"),
    ]:
        theirs, ours = (
            succeed(host, ["pkg-config", "--libs", packages], PKG_CONFIG_PATH=path).stdout
            for path in ["", str(host.prefix / "lib/pkgconfig")]
        )
        assert str(host.prefix) in ours
        check_alike(host, object_calling(host, parts), shlex.split(theirs), shlex.split(ours))


def test_what_would_not_start_on_the_reference_does_not_link(host: Host) -> None:
    for parts, name in [("pthreads", "event"), ("openssl", "event"), ("extra", "event_core")]:
        main = object_calling(host, parts)
        done = attempt(host, ["cc", main, f"-L{host.prefix}/lib", f"-l{name}"])
        assert re.search(f"undefined reference to .*{CALLS[parts]}", done.stderr), done.stderr


def test_every_name_can_be_opened_and_gives_the_one_library(host: Host) -> None:
    program, lib = build(host, "opener.c", "-ldl"), host.prefix / "lib"
    files = [lib / f"lib{name}{end}" for name in NAMES for end in [".so", "-2.1.so.7"]]
    for order in [files, files[::-1]]:
        said = succeed(host, [program, *order]).stdout
        assert {Path(path).parent for path in EVENT_LIBRARY.findall(said)} == {lib}


def test_run_keeps_libev_from_taking_the_calls_of_libevent_core(host: Host) -> None:
    program = build(
        host, "which.c", "-Wl,--no-as-needed", "-levent_core", "-lev", "-levent_pthreads"
    )
    assert succeed(host, [eventide(host), "run", "--", program]).stdout.startswith("eventide")
    assert "libevent_core before libev" in succeed(host, [eventide(host), "check", program]).stdout


def test_ldconfig_leaves_the_folder_as_it_is(host: Host) -> None:
    lib = host.directory / "copy"
    shutil.copytree(host.prefix / "lib", lib, symlinks=True, ignore=shutil.ignore_patterns("*.a"))
    before = {path: path.lstat().st_ino for path in lib.iterdir()}
    assert not succeed(host, ["/sbin/ldconfig", "-n", lib]).stderr
    assert {path: path.lstat().st_ino for path in lib.iterdir()} == before
