"""What must hold of an installation, however it got there."""

import re
import shlex
from pathlib import Path

from runner.processes import EVENT_LIBRARY, Host, connect

from ._support import SUBJECTS, attempt, build, succeed, system_library

PORT = 11211
MEMCACHED = ["memcached", "-l", "127.0.0.1", "-p", str(PORT), "-U", "0", "-u", "nobody"]


def serves_memcached(
    host: Host, wrapper: list[str | Path], lib: Path, variables: dict[str, str] | None = None
) -> None:
    server = host.start([*wrapper, *MEMCACHED], None, env=variables)
    server.wait_for_port(PORT)
    mapped = set(EVENT_LIBRARY.findall(Path(f"/proc/{server.pid}/maps").read_text()))
    assert {Path(path).parent for path in mapped} == {lib}, mapped
    with connect(PORT) as client, client.makefile("rb") as replies:
        client.sendall(b"set k 0 0 2\r\nhi\r\nget k\r\nquit\r\n")
        assert replies.read() == b"STORED\r\nVALUE k 0 2\r\nhi\r\nEND\r\n"
    server.stop()


def _runs_on(host: Host, program: Path, library: Path | None) -> None:
    """With no `library`, the program must have eventide in it."""
    said = succeed(host, [program]).stdout
    assert said.startswith("eventide"), said
    mapped = set(EVENT_LIBRARY.findall(said))
    assert {Path(path).parent for path in mapped} == ({library.parent} if library else set()), (
        mapped
    )
    assert not library or str(library) in mapped, mapped


def sonames(host: Host, program: Path) -> list[str]:
    """The libraries that a program records, in their order."""
    return re.findall(r"\(NEEDED\).*\[(.*)\]", host.run(["readelf", "--dynamic", program]))


def builds_with_pkg_config(host: Host, prefix: Path) -> None:
    def ask(*words: str) -> list[str]:
        path = str(prefix / "lib/pkgconfig")
        return shlex.split(succeed(host, ["pkg-config", *words], PKG_CONFIG_PATH=path).stdout)

    for subject, package, soname in [
        ("which.c", "libevent_pthreads", "libevent-2.1.so.7"),
        ("which_ev.c", "libev", "libev.so.4"),
    ]:
        cflags, static = ask("--cflags", package), ask("--static", "--libs", package)
        run_path = f"-Wl,-rpath,{' '.join(ask('--variable=libdir', package))}"
        shared = build(host, subject, *cflags, *ask("--libs", package), run_path)
        _runs_on(host, shared, prefix / "lib" / soname)
        _runs_on(
            host, build(host, subject, *cflags, "-Wl,-Bstatic", *static, "-Wl,-Bdynamic"), None
        )
        _runs_on(host, build(host, subject, *cflags, "-static", *static), None)
    assert ask("--modversion", "libevent", "libev") == ["2.1.13-stable", "4.33"]
    with_openssl = ask("--cflags", "--static", "--libs", "libevent_openssl")
    succeed(host, [build(host, "tls.c", "-Wl,-Bstatic", *with_openssl, "-Wl,-Bdynamic")])


def builds_with_cmake(host: Host, prefix: Path) -> None:
    folder = host.directory / "cmake"
    configure: list[str | Path] = ["cmake", "-S", SUBJECTS, "-B", folder]
    for static in [False, True]:
        options = [f"-D{name}_STATIC_LINK={static}" for name in ["LIBEVENT", "LIBEV"]]
        options.append(f"-DCMAKE_PREFIX_PATH={prefix}")
        succeed(host, [*configure, *options, "-DALSO=openssl"], seconds=120)
        succeed(host, ["cmake", "--build", folder], seconds=120)
        _runs_on(host, folder / "which", None if static else prefix / "lib/libevent-2.1.so.7")
        _runs_on(host, folder / "which_ev", None if static else prefix / "lib/libev.so.4")
        succeed(host, [folder / "tls"])
        for name, part in [] if static else [("which", "pthreads"), ("tls", "openssl")]:
            recorded = {soname for soname in sonames(host, folder / name) if "libevent" in soname}
            assert recorded == {"libevent_core-2.1.so.7", f"libevent_{part}-2.1.so.7"}, recorded
            system = str(system_library(host).parent)
            assert str(prefix) not in succeed(host, [folder / name], LD_LIBRARY_PATH=system).stdout
    refused = attempt(host, [*configure, "-DALSO=mbedtls"], seconds=120)
    assert refused.returncode != 0
    assert "no component 'mbedtls'" in " ".join(refused.stderr.split()), refused.stderr


def works(host: Host, prefix: Path, command: Path | None = None) -> None:
    serves_memcached(host, [command or prefix / "bin/eventide", "run", "--"], prefix / "lib")
    builds_with_pkg_config(host, prefix)
    builds_with_cmake(host, prefix)
