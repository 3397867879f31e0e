"""Talks to the gateway's WebSocket at each URL given, with Debian's python3-websockets."""

import asyncio
import ssl
import sys
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from random import Random
from typing import Any

import websockets  # type: ignore[import-not-found]

LIMIT = 10 << 20


def connect(url: str) -> AbstractAsyncContextManager[Any]:
    context = ssl.create_default_context(cafile="cert.pem") if url.startswith("wss") else None
    session: AbstractAsyncContextManager[Any] = websockets.connect(url, ssl=context, max_size=None)
    return session


async def talk(url: str) -> None:
    async with connect(url) as socket:
        for message in ("", "é€😀" * 10000, b"\0\xff", Random(1).randbytes(LIMIT)):
            await socket.send(message)
            assert await socket.recv() == message

        async def fragments() -> AsyncIterator[str]:
            yield "one, "
            await (await socket.ping(b"between"))
            yield "two"

        await socket.send(fragments())
        assert await socket.recv() == "one, two"
        await socket.close(3000, "done")
        assert socket.close_code == 3000

    for last, code in (("bye", 4000), (bytes(LIMIT + 1), 1009)):
        async with connect(url) as socket:
            await asyncio.gather(socket.send(last), socket.wait_closed(), return_exceptions=True)
            assert socket.close_code == code, (url, socket.close_code)
    print("talked to", url)


for argument in sys.argv[1:]:
    asyncio.run(talk(argument))
