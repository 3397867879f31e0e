"""The catalogue: every row, its work and its targets."""

from functools import partial

from .jobs import Alone, OnEventide, Served, Wrapped
from .looking import Unwatched, Watched
from .model import EVENTIDE, Job, Row, Section, Trial
from .programs import HttpExample, Memcached, Nghttpd, Upload
from .servers import Hitch, Nginx, Pgbouncer

LOOPS = ("libevent", "libev", "libuv")
SCALES = {"1k": 10**3, "10k": 10**4, "100k": 10**5, "1M": 10**6, "10M": 10**7}
SCALED_OPERATIONS = {"rearm": "Push a timer back", "churn": "Cancel and arm a timer"}


def alone(program: str) -> Trial:
    return Trial({"libevent": Alone(program)})


def on_loops(program: str, arguments: str, loops: tuple[str, ...] = LOOPS) -> Trial:
    return Trial({loop: Alone(f"{program}-{loop} {arguments}") for loop in loops})


def served(load: str, **servers: str) -> Trial:
    return Trial({peer: Served(server, load) for peer, server in servers.items()})


def briefly(trial: Trial, rounds: int = 3) -> Trial:
    """For figures that barely vary, or that draw a curve and judge no ratio."""
    return Trial(trial.jobs, rounds=rounds, seconds=0)


def timer_rows() -> list[Row]:
    def row(name: str, work: str, trial: Trial, figure: str, ratios: tuple[float, ...]) -> Row:
        targets = dict(zip(LOOPS, ratios, strict=True))
        return Row(f"timers/{name}", Section.LIBEVENT, work, trial, targets, figure)

    return [
        row(
            "rearm-1k",
            "1,000 timers due in 30 to 60 s; 2M times, push a random one back to 60 s",
            on_loops("timers", "rearm 1000 2000000"),
            "rearm_ns",
            ratios=(8, 2, 12),
        ),
        row(
            "rearm-1M",
            "the same with a million timers",
            on_loops("timers", "rearm 1000000 2000000"),
            "rearm_ns",
            ratios=(15, 3, 15),
        ),
        row(
            "churn-1k",
            "1,000 timers; 2M times, cancel a random one and arm it for 30 to 90 s",
            on_loops("timers", "churn 1000 2000000"),
            "churn_ns",
            ratios=(3, 1.5, 4),
        ),
        row(
            "churn-1M",
            "the same with a million timers",
            on_loops("timers", "churn 1000000 2000000"),
            "churn_ns",
            ratios=(5, 1.6, 5),
        ),
        row(
            "expire-1M",
            "arm a million timers at random over 200 ms and let all fire; per timer",
            on_loops("expire", "1000000"),
            "ns",
            ratios=(20, 5, 18),
        ),
        row(
            "tick-100k",
            "100,000 persistent timers of 10 to 50 ms, for 2M callbacks; per callback",
            on_loops("tick", "100000 2000000"),
            "ns",
            ratios=(8, 3, 12),
        ),
    ]


RING = "9000 100 40000"
KEEP_ALIVE = "load-requests http 100 20000"


def core_rows() -> list[Row]:
    return [
        Row(
            "core/active",
            Section.LIBEVENT,
            "1,000 events that activate themselves again; per callback",
            alone("active plain 1000 4000"),
            {"libevent": 2.2},
        ),
        Row(
            "core/active-locked",
            Section.LIBEVENT,
            "the same after `evthread_use_pthreads`",
            alone("active locked 1000 2000"),
            {"libevent": 1.5},
        ),
        Row(
            "core/ring",
            Section.LIBEVENT,
            "100 tokens go round 9,000 socket pairs, each a persistent read with a "
            "30 s timeout; per hop",
            Trial(
                {
                    "libevent": Alone(f"ring-libevent keep {RING}"),
                    "libev": Alone(f"ring-libev {RING}"),
                    "floor": Alone(f"ring-floor {RING}"),
                }
            ),
            {"libevent": 1.1, "libev": 1, "floor": 0.97},
        ),
        Row(
            "core/rewatch",
            Section.LIBEVENT,
            "the same, with `event_del` and `event_add` at every hop",
            alone(f"ring-libevent rewatch {RING}"),
            {"libevent": 1.25},
        ),
    ]


def stream_rows() -> list[Row]:
    echo = partial(served, libevent="echo-libevent", libuv="echo-libuv")
    return [
        Row(
            "stream/append",
            Section.LIBEVENT,
            "add 20 records of 32 bytes to an evbuffer, remove them in one piece; per record",
            alone("buffer append 200000"),
            {"libevent": 2},
        ),
        Row(
            "stream/lines",
            Section.LIBEVENT,
            "`evbuffer_readln` over blocks of 100 CRLF lines of 46 bytes; per line",
            alone("buffer lines 15000"),
            {"libevent": 2.5},
        ),
        Row(
            "stream/echo",
            Section.LIBEVENT,
            "bufferevent echo with 60 s timeouts: 100 TCP connections, 64 bytes each "
            "way; per message",
            echo("load-requests echo 100 25000", floor="server-floor echo"),
            {"libevent": 1.45, "libuv": 1, "floor": 0.97},
        ),
        Row(
            "stream/bulk",
            Section.LIBEVENT,
            "the same server: 4 connections, 256 KiB messages, at most 4096 new bytes a "
            "callback; per KiB",
            echo("load-requests bulk 4 400"),
            {"libevent": 6, "libuv": 0.9},
            figure="kib_ns",
        ),
        Row(
            "stream/idle-bytes",
            Section.LIBEVENT,
            "resident bytes for each of 9,000 connections, idle after one echo",
            served("load-connections idle 9000", libevent="echo-libevent"),
            {"libevent": 2.3},
            figure="bytes_each",
        ),
        Row(
            "http/keep-alive",
            Section.LIBEVENT,
            "evhttp: 100 connections, a GET with 6 headers, a 13-byte reply; per request",
            Trial(
                {
                    "libevent": Served("http", KEEP_ALIVE),
                    "floor": Served("server-floor http", KEEP_ALIVE),
                    "nginx": Nginx(KEEP_ALIVE),
                }
            ),
            {"libevent": 2.5, "floor": 0.8, "nginx": 1.05},
        ),
        Row(
            "http/pipelined",
            Section.LIBEVENT,
            "the same requests, 16 in each write",
            served("load-requests pipelined 100 3000", libevent="http"),
            {"libevent": 8},
        ),
        Row(
            "http/connect",
            Section.LIBEVENT,
            "one request for each connection; 50 at a time",
            served("load-connections http 4000", libevent="http"),
            {"libevent": 1.15},
        ),
        Row(
            "http/websocket",
            Section.LIBEVENT,
            "WebSocket echo: 100 connections, 64 bytes each way; per message",
            Trial(
                {"floor": Served("server-floor echo", "load-requests echo 100 25000")},
                ours=OnEventide(Served("service http", "load-requests websocket 100 25000")),
            ),
            {"floor": 0.9},
        ),
        Row(
            "http/upload",
            Section.LIBEVENT,
            "routed uploads of 16 MiB, against eventide's plain bufferevent as the floor; per KiB",
            Trial(
                {"floor": OnEventide(Served("service stream", "load-requests upload 1 20"))},
                ours=OnEventide(Served("service http", "load-requests upload 1 20")),
            ),
            {"floor": 0.84},
            figure="kib_ns",
        ),
    ]


def libev_rows() -> list[Row]:
    def row(name: str, program: str, target: float, figure: str = "ns") -> Row:
        work = f"as `{'core' if name == 'ring' else 'timers'}/{name}`"
        trial = Trial({"libev": Alone(program)})
        return Row(f"ev/{name}", Section.LIBEV, work, trial, {"libev": target}, figure)

    return [
        row("rearm-1k", "timers-libev rearm 1000 2000000", 3, "rearm_ns"),
        row("rearm-1M", "timers-libev rearm 1000000 2000000", 4, "rearm_ns"),
        row("churn-1M", "timers-libev churn 1000000 2000000", 1.8, "churn_ns"),
        row("expire-1M", "expire-libev 1000000", 5),
        row("ring", f"ring-libev {RING}", 1.05),
    ]


def everyday_rows() -> list[Row]:
    def row(name: str, work: str, trial: Trial, figure: str = "ns") -> Row:
        return Row(name, Section.EVERYDAY, work, trial, {"libevent": 1}, figure)

    lateness = alone("lateness-libevent 100")
    return [
        row(
            "core/small-loop",
            "a loop with one socket and its timeout; per iteration",
            alone("ring-libevent keep 1 1 50000"),
        ),
        row(
            "core/wake",
            "elapsed time from `event_active` in another thread to the callback in a "
            "sleeping loop; median of 2,000",
            alone("wake 2000"),
        ),
        row(
            "core/start",
            "a whole process that makes an event base and frees it",
            alone("start 200"),
        ),
        row(
            "timers/lateness-median",
            "distance of a persistent 10 ms timer's calls from their schedule, late "
            "or early; median of 100",
            lateness,
            "median_ns",
        ),
        row("timers/lateness-p99", "the same; 99th percentile", lateness, "p99_ns"),
        row(
            "stream/accept",
            "accept a connection, echo 64 bytes, close it on the peer's reset; 50 at a time",
            served("load-connections accept 4000", libevent="echo-libevent"),
        ),
        row(
            "stream/tls-echo",
            "`stream/echo` over TLS 1.3, after the handshakes",
            served("load-requests tls 100 8000", libevent="echo-tls"),
        ),
        row(
            "dns/lookup",
            "evdns A lookups against a server on loopback, 32 at a time",
            alone("dns 20000"),
        ),
    ]


def turn_rows() -> list[Row]:
    """What a speed-up of streams must not cost: latency, and memory."""

    def row(name: str, work: str, trial: Trial, figure: str) -> Row:
        return Row(f"stream/{name}", Section.EVERYDAY, work, trial, {"libevent": 1}, figure)

    return [
        row(
            "nagle-latency",
            "elapsed time for an answer that two callbacks write, with Nagle's algorithm on; "
            "median of 2,000",
            served("load-latency alone 2000", libevent="lines"),
            "ns",
        ),
        row(
            "quiet-latency",
            "the same beside 20 connections that upload 32-byte lines, each 2 µs of work; "
            "median of 50",
            served("load-latency crowd 50", libevent="lines"),
            "ns",
        ),
        row(
            "held-line",
            "resident bytes for each byte held: 1,000 streams keep the last 20 of a 300 KB burst",
            briefly(alone("held line 1000")),
            "bytes",
        ),
        row(
            "held-relay",
            "the same: 200 relays each pass 200 messages of 100 bytes to a stalled stream",
            briefly(alone("held relay 200")),
            "bytes",
        ),
        row(
            "held-tls",
            "the same: 200 TLS streams each keep 200 records of 100 bytes",
            briefly(alone("held tls 200")),
            "bytes",
        ),
    ]


def program_rows() -> list[Row]:
    return [
        Row(
            "programs/memcached",
            Section.PROGRAMS,
            "memcached with one worker: 100 connections get a 32-byte value",
            Trial({"libevent": Memcached()}),
            {"libevent": 0.99},
        ),
        Row(
            "programs/nghttpd",
            Section.PROGRAMS,
            "nghttpd under h2load: 100 cleartext connections, a 13-byte file",
            Trial({"libev": Nghttpd()}),
            {"libev": 0.99},
        ),
        Row(
            "programs/hitch",
            Section.PROGRAMS,
            "hitch with one worker: 100 TLS connections to an echo server, 64 bytes each way",
            Trial({"libev": Hitch()}),
            {"libev": 1.07},
        ),
        Row(
            "programs/pgbouncer",
            Section.PROGRAMS,
            "pgbouncer under pgbench: 20 clients share 10 connections for `select 1`",
            Trial({"libevent": Pgbouncer("select 1", 600)}),
            {"libevent": 1.04},
        ),
        Row(
            "programs/pgbouncer-100k",
            Section.PROGRAMS,
            "the same with a result of 100 KB",
            Trial({"libevent": Pgbouncer("select repeat('x', 100000)", 60)}),
            {"libevent": 1.04},
        ),
        Row(
            "programs/http-server",
            Section.PROGRAMS,
            "`examples/http-server.c` under wrk: 100 connections",
            Trial({"libevent": HttpExample()}),
            {},
        ),
    ]


def profiling_rows() -> list[Row]:
    profile = (str(EVENTIDE.directory.parent / "bin/eventide"), "profile")
    features = {
        "slow": ("`EVENTIDE_SLOW_MS=50`", ("env", "EVENTIDE_SLOW_MS=50")),
        "table": ("`eventide profile`", (*profile, "--")),
        "trace": ("`eventide profile --trace`", (*profile, "--trace", "/dev/null", "--")),
    }
    programs = {"active": "active plain 1000 4000", "small-loop": "ring-libevent keep 1 1 50000"}
    return [
        Row(
            f"profiling/{name}-{feature}",
            Section.PROFILING,
            f"`core/{name}` under {title}",
            briefly(Trial({"libevent": Wrapped(wrapper, program)}), rounds=7),
            {},
        )
        for name, program in programs.items()
        for feature, (title, wrapper) in features.items()
    ]


def looking_rows() -> list[Row]:
    def row(name: str, work: str, job: Job, limit: float, figure: str = "percent") -> Row:
        trial = Trial({"itself": job}, rounds=15)
        return Row(f"looking/{name}", Section.LOOKING, work, trial, {}, figure, limit)

    calls = Unwatched(Alone("active plain 1000 4000"))
    echo = Unwatched(Served("echo-libevent", "load-requests echo 100 40000"))
    http = Unwatched(Served("http", "load-requests http 100 40000"))
    flame = Watched("profile --flamegraph /dev/null --seconds 600 --pid")
    return [
        row("nobody-callback", "nobody looks: each callback of `core/active`", calls, 1, "ns"),
        row("nobody-echo", "nobody looks: a 64-byte echo on 100 connections", echo, 1),
        row("nobody-http", "nobody looks: `http/keep-alive`", http, 1),
        row("top", "`programs/memcached` under `top`", Watched("top --seconds 600"), 3),
        row("metrics", "the same under `metrics --listen`", Watched("metrics --listen 0"), 3),
        row("flamegraph", "the same under `profile --pid --flamegraph`", flame, 5),
    ]


def scale_row_name(operation: str, scale: str) -> str:
    return f"growth/{operation}-{scale}"


def scale_rows() -> list[Row]:
    rows = []
    for scale, count in SCALES.items():
        trial = briefly(
            on_loops("timers", f"both {count} 300000"), rounds=3 if count < 10**7 else 1
        )
        for operation, work in SCALED_OPERATIONS.items():
            name = scale_row_name(operation, scale)
            rows.append(Row(name, Section.SCALE, work, trial, {}, f"{operation}_ns"))
    return rows


def footprint_rows() -> list[Row]:
    def row(name: str, work: str, trial: Trial, figure: str, limit: float | None = None) -> Row:
        return Row(f"growth/{name}", Section.FOOTPRINT, work, trial, {}, figure, limit)

    echo = partial(served, libevent="echo-libevent", libuv="echo-libuv")
    timers = briefly(on_loops("footprint", "1000000"), rounds=1)
    idle = briefly(echo("load-connections idle 9000"), rounds=1)
    backlog = briefly(echo("load-connections burst 4"))
    pause = briefly(on_loops("pause", "1000000", ("libevent", "libev")), rounds=5)
    calm = briefly(on_loops("pause", "1", ("libevent", "libev")), rounds=5)
    return [
        row(
            "timer-bytes",
            "each of a million armed timers, with the program's struct",
            timers,
            "bytes_each",
        ),
        row("timers-peak", "the library's part of all those", timers, "peak_bytes"),
        row("timers-kept", "what is left once they have fired", timers, "kept_bytes"),
        row("connection-bytes", "each of 9,000 idle connections", idle, "bytes_each"),
        row(
            "backlog-peak",
            "4 connections each send an echo server 16 MiB, and read nothing",
            backlog,
            "peak_bytes",
        ),
        row("backlog-kept", "what is left once they have read", backlog, "kept_bytes"),
        row(
            "upload-kept",
            "what an evhttp server keeps after one upload of 200 MB",
            briefly(Trial({"libevent": Upload()})),
            "kept_bytes",
        ),
        row(
            "pause",
            "longest gap between 1 ms heartbeats, while the shared first deadline of "
            "a million pushed-back timers goes by",
            pause,
            "gap_ns",
        ),
        row(
            "pause-share",
            "that gap, over the CPU time of arming them and pushing them back",
            pause,
            "gap_percent",
            limit=10,
        ),
        row("pause-work", "the most CPU time between two of those heartbeats", pause, "work_ns"),
        row("pause-idle", "the longest gap with one timer: the machine's share", calm, "gap_ns"),
    ]


ROWS = [
    *timer_rows(),
    *core_rows(),
    *stream_rows(),
    *libev_rows(),
    *everyday_rows(),
    *turn_rows(),
    *program_rows(),
    *profiling_rows(),
    *looking_rows(),
    *scale_rows(),
    *footprint_rows(),
]
