"""Which TLS library is called, which is refused, and when one is loaded."""

import re

from runner.config import ROOT
from runner.processes import Host

from command import _tls
from command._support import build, succeed

STATIC = ("-Wl,-Bstatic", "-lssl", "-lcrypto", "-Wl,-Bdynamic")
SYSTEM = "libssl.so.3"


def test_the_systems_openssl_is_served(host: Host) -> None:
    _tls.is_served(host, build(host, "tls_maker.c", *_tls.flags(host), "-lssl", "-lcrypto"), SYSTEM)


def test_a_static_openssl_is_refused_unless_the_program_exports_it(host: Host) -> None:
    program = build(host, "tls_maker.c", "-s", *_tls.flags(host), *STATIC)
    _tls.is_refused(host, program, program, "a TLS library that is linked into {}")
    exporting = ["-rdynamic", "-Wl,-u,OpenSSL_version_num"]
    _tls.is_served(host, build(host, "tls_maker.c", "-s", *exporting, *_tls.flags(host), *STATIC))


def test_a_library_with_every_function_and_another_version_is_refused(host: Host) -> None:
    """These stand in for LibreSSL, for OpenSSL 1.1.0, and for one to come."""
    listed = (ROOT / "src/stream/layout/openssl/functions.rs").read_text()
    names = re.findall(r"fn ((?:SSL|BIO|ERR)_\w+)", listed)
    names += ["OPENSSL_init_ssl", "SSL_CTX_new", "TLS_method"]
    text = "".join(f"void {name}(void) {{}}\n" for name in names)
    text += "static const void *ssl[3] = {0, TEXT}; void *SSL_new(void) { return ssl; }\n"
    text += "unsigned long OpenSSL_version_num(void) { return NUMBER; }\n"
    source, library = host.write("mock.c", text), host.directory / "libssl.so.99"
    for name, number in [
        ("LibreSSL 3.9.2", 0x20000000),
        ("OpenSSL 1.1.0l", 0x101000CF),
        ("OpenSSL 5.0.0", 0x50000000),
    ]:
        version = [f'-DTEXT="{name}"', f"-DNUMBER={number}"]
        host.run(["cc", "-shared", "-fPIC", *version, source, "-o", library])
        _tls.is_foreign(host, build(host, "tls_maker.c", *_tls.flags(host), library), library)


def test_a_module_may_leave_it_to_libevent_openssl_to_load_libssl(host: Host) -> None:
    lazy = _tls.plug_in(host, "lazy.so", "-Wl,-z,lazy")
    eager = _tls.plug_in(host, "eager.so", "-Wl,-z,now")
    opener = build(host, "tls_host.c", "-ldl")
    for module in [lazy, eager]:
        succeed(host, [opener, module])
        assert SYSTEM in _tls.libssls(_tls.start(host, opener, module))
        _tls.is_served(
            host, build(host, "tls_host.c", "-Wl,--no-as-needed", module, "-ldl"), SYSTEM
        )


def test_such_a_plug_in_may_have_linked_libcrypto(host: Host) -> None:
    module = _tls.plug_in(host, "half.so", "-Wl,-z,now,--no-as-needed", "-lcrypto")
    assert SYSTEM in _tls.libssls(_tls.start(host, build(host, "tls_host.c", "-ldl"), module))
