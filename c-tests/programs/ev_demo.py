"""examples/ev-demo.c."""

import signal
import subprocess

from runner.libraries import LIBEV
from runner.processes import LIMIT_S, Host


def test_it_echoes_until_the_input_ends_falls_silent_or_is_interrupted(host: Host) -> None:
    demo = host.compile("examples/ev-demo.c", "-lev")
    assert host.run([demo], LIBEV, stdin="one\ntwo\n") == "one\ntwo\nend of input\n"
    for seconds, ending in [("0.05", b"timed out\n"), ("60", b"interrupted\n")]:
        with subprocess.Popen(
            [demo, seconds],
            env=host.environment(LIBEV),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        ) as process:
            assert process.stdin
            assert process.stdout
            if seconds == "60":
                process.stdin.write(b"hello\n")
                assert process.stdout.readline() == b"hello\n"
                host.prove_library(process.pid, LIBEV)
                process.send_signal(signal.SIGINT)
            assert process.wait(LIMIT_S) == 0
            assert process.stdout.read() == ending
