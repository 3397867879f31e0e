"""Real TLS libraries other than the system's, each in a folder of TEST_OPENSSL."""

# test-slow: needs the libraries that make check-openssl installs

import os
from pathlib import Path
from unittest import SkipTest

from runner.processes import Host

from command import _tls
from command._support import build

SERVED = {"1.1.1": "libssl.so.1.1", "4": "libssl.so.4"}


def folder(release: str) -> Path:
    if "TEST_OPENSSL" not in os.environ:
        raise SkipTest("make check-openssl runs this")
    return Path(os.environ["TEST_OPENSSL"], release)


def linking(include: Path, lib: Path) -> list[str]:
    return [f"-isystem{include}", f"-L{lib}", f"-Wl,-rpath,{lib}", "-lssl", "-lcrypto"]


def with_release(release: str) -> list[str]:
    return linking(folder(release) / "include", folder(release) / "lib")


def test_each_release_is_served_in_a_program_and_in_a_plug_in(host: Host) -> None:
    opener = build(host, "tls_host.c", "-ldl")
    for release, soname in SERVED.items():
        program = build(host, "tls_maker.c", *_tls.flags(host), *with_release(release))
        _tls.is_served(host, program, soname)
        module = _tls.plug_in(host, "module.so", *with_release(release))
        assert soname in _tls.libssls(_tls.start(host, opener, module))


def test_the_static_library_links_with_each_release(host: Host) -> None:
    for release in SERVED:
        ours = ["-Wl,-Bstatic", *_tls.flags(host), "-Wl,-Bdynamic"]
        host.run([build(host, "tls.c", *ours, *with_release(release))])


def test_the_maker_of_the_ssl_is_called_whatever_else_is_loaded(host: Host) -> None:
    opener = build(host, "tls_host.c", "-Wl,--no-as-needed", "-lssl", "-ldl")
    for release, soname in SERVED.items():
        module = _tls.plug_in(host, "module.so", *with_release(release))
        assert _tls.libssls(_tls.start(host, opener, module)) >= {soname, "libssl.so.3"}


def test_an_ssl_of_a_second_copy_is_refused(host: Host) -> None:
    old, new = (_tls.plug_in(host, f"{it}.so", *with_release(it)) for it in SERVED)
    done = _tls.start(host, build(host, "tls_host.c", "-ldl"), old, new, old)
    assert done.returncode == 1, done
    assert "libssl.so.4: eventide serves one copy of OpenSSL" in done.stderr


def test_openssl_1_0_2_is_refused(host: Host) -> None:
    program = build(host, "tls_maker.c", *_tls.flags(host), *with_release("1.0.2"))
    _tls.is_foreign(host, program, folder("1.0.2") / "lib/libssl.so.1.0.0")


def test_boringssl_is_refused(host: Host) -> None:
    lib = Path("/usr/lib", host.run(["cc", "-print-multiarch"]).strip(), "android")
    if not lib.is_dir():
        raise SkipTest("Debian's android-libboringssl-dev is not installed")
    boringssl = linking(Path("/usr/include/android"), lib)
    program = build(host, "tls_maker.c", *_tls.flags(host), *boringssl)
    _tls.is_foreign(host, program, lib / "libssl.so.0")
