"""Debian's tmux, whose panes and clients are bufferevents."""

import re

from runner.libraries import LIBEVENT
from runner.processes import Host, Process, wait_until


def tmux(host: Host, *arguments: str, stdin: str = "") -> str:
    return host.run(["tmux", "-S", host.directory / "socket", *arguments], LIBEVENT, stdin=stdin)


def start(host: Host) -> Process:
    socket = host.directory / "socket"
    server = host.start(["tmux", "-S", socket, "-f", "/dev/null", "-D"], offline=True)
    server.wait_for(socket.exists, "its socket")
    host.prove_library(server.pid)
    tmux(host, "new-session", "-d", "-s", "main", "-x", "80", "-y", "24", "env PS1= sh")
    return server


def stop(host: Host, server: Process) -> None:
    tmux(host, "kill-server")
    assert server.popen.wait(30) == 0


def wait_for_line(host: Host, pane: str, line: str) -> None:
    pattern = re.compile(rf"^{line}$", re.MULTILINE)
    wait_until(lambda: pattern.search(tmux(host, "capture-pane", "-p", "-t", pane)), repr(line))


def test_typed_keys_run_and_a_resize_reaches_the_shell(host: Host) -> None:
    server = start(host)
    tmux(host, "send-keys", "-t", "main", "echo; echo $((6 * 7))", "Enter")
    wait_for_line(host, "main", "42")
    tmux(host, "resize-window", "-t", "main", "-x", "100", "-y", "30")
    watch = "while :; do stty size; sleep 0.1; done"
    tmux(host, "send-keys", "-t", "main", watch, "Enter")
    wait_for_line(host, "main", "30 100")
    stop(host, server)


def test_an_attached_client_shows_a_flood_of_output(host: Host) -> None:
    server = start(host)
    attach = f"env -u TMUX tmux -S {host.directory}/socket attach -t main"
    tmux(host, "new-session", "-d", "-s", "terminal", attach)
    wait_until(lambda: tmux(host, "list-clients"), "the client to attach")
    host.prove_library(int(tmux(host, "list-clients", "-F", "#{client_pid}")))
    tmux(host, "send-keys", "-t", "terminal", "seq 50000", "Enter")
    wait_for_line(host, "terminal", "50000")
    stop(host, server)


def test_a_large_paste_buffer_comes_back_whole(host: Host) -> None:
    server = start(host)
    text = "".join(f"line {number}\n" for number in range(100_000))
    tmux(host, "load-buffer", "-", stdin=text)
    assert tmux(host, "save-buffer", "-") == text
    stop(host, server)
