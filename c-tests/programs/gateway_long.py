"""WebSocket against headless Chromium, and uploads of 10 GiB, plain and over TLS."""

# test-only: eventide
# test-slow: it needs Chromium, and moves 20 GiB

import shutil

from runner.processes import Host

from programs._service import PLAIN, SECURE, SUBJECTS, check_uploads, start_gateway

CHROMIUM = (
    "chromium --headless --no-sandbox --disable-gpu --remote-debugging-port=0 --no-proxy-server "
    "--disable-background-networking --disable-component-update --ignore-certificate-errors"
)


def test_chromium_talks_plain_and_over_tls(host: Host) -> None:
    server = start_gateway(host)
    shutil.copy(SUBJECTS / "page.html", host.directory)
    for scheme, port in (("http", PLAIN), ("https", SECURE)):
        page = [f"--user-data-dir={scheme}", f"{scheme}://localhost:{port}/page"]
        browser = host.start([*CHROMIUM.split(), *page], None)
        server.wait_for_output(f"/found/{scheme}:")
        assert f"/found/{scheme}:true,true,true,3000-true,4000-true,1009\n" in server.output()
        browser.stop()


def test_10_gib_pass_in_under_16_mib(host: Host) -> None:
    check_uploads(host, 10 << 10)
