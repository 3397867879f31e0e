"""What is installed to be read."""

import re

from runner.processes import Host

from command._support import eventide, succeed


def test_each_function_and_command_has_a_manual_page(host: Host) -> None:
    eventide(host)
    pages = host.prefix / "share/man"
    for name, wanted in [
        ("event_add", r"#include <event2/event\.h>\s+int event_add\(.*the deadline"),
        ("ev_timer_start", r"#include <ev\.h>\s+void ev_timer_start\("),
        ("ev_timer_init", r"#define ev_timer_init"),
        ("eventide", r"eventide-top\(1\).*EVENTIDE_SLOW_MS"),
        ("eventide-profile", r"--flamegraph <FILE>"),
    ]:
        page = succeed(host, ["man", "-M", pages, name], MANWIDTH="500").stdout
        assert re.search(wanted, page, re.DOTALL), page
    named = {page.stem for page in (pages / "man3").iterdir()}
    libraries = [host.prefix / "lib/libevent-2.1.so.7", host.prefix / "lib/libev.so.4"]
    exported = re.findall(r" T (\w+)", succeed(host, ["nm", "-D", *libraries]).stdout)
    assert not set(exported) - named
    assert not named & {"free", "signal", "stat", "send"}


def test_the_html_reference_and_the_examples_are_there(host: Host) -> None:
    eventide(host)
    folder = host.prefix / "share/doc/eventide"
    assert "moves the deadline" in (folder / "html/event_8h.html").read_text()
    assert "break_loop" in (folder / "html/structev_1_1loop__ref.html").read_text()
    assert "int main" in (folder / "examples/service.c").read_text()
    assert not [h for h in (host.prefix / "include").rglob("*.h") if "# Safety" in h.read_text()]


def test_bash_completes_a_command(host: Host) -> None:
    eventide(host)
    script = host.prefix / "share/bash-completion/completions/eventide"
    typed = (
        'COMP_WORDS=(eventide met) COMP_CWORD=1; _eventide eventide met eventide; echo "$COMPREPLY"'
    )
    assert succeed(host, ["bash", "-c", f'. "$0"; {typed}', script]).stdout == "metrics\n"
