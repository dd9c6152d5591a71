"""The program that the service starts to run vLLM: `python -m ...host SOCKET SCRATCH`."""

import asyncio
import logging
import os
import socket
import subprocess
import sys
from typing import TYPE_CHECKING, NoReturn

from pydantic import ValidationError

from tts_server.engines.orpheus.embedded.messages import (
    Abort,
    Channel,
    Check,
    Checked,
    Failure,
    Fault,
    Generate,
    Load,
)

if TYPE_CHECKING:
    from tts_server.engines.orpheus.embedded.engine import Engine

# Standard input ends when the service does, however it died. A shell notices that even while this interpreter is
# stuck or dead, gives an orderly exit one second, and kills the whole process group.
_KEEPER = 'trap "" HUP INT TERM; read -r line; sleep 1; rm -rf "$1"; kill -s KILL 0'


async def serve(channel: Channel) -> None:
    from tts_server.engines.orpheus.embedded.engine import Engine, check_installation

    while isinstance(message := await channel.receive(), Check):
        check_installation(message.names)
        channel.send(Checked())
    if not isinstance(message, Load):
        return
    engine = Engine(message.arguments, tuned=message.tuned)
    try:
        channel.send(await engine.warm_up())
        work = [asyncio.create_task(_answer(channel, engine)), asyncio.create_task(engine.watch())]
        done, _ = await asyncio.wait(work, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        engine.shutdown()


async def _answer(channel: Channel, engine: "Engine") -> None:
    running: dict[int, asyncio.Task[None]] = {}

    async def relay(order: Generate) -> None:
        try:
            await engine.generate(order, channel.send)
        finally:
            running.pop(order.number, None)

    while message := await channel.receive():
        if isinstance(message, Generate):
            running[message.number] = asyncio.create_task(relay(message))
        elif isinstance(message, Abort) and (task := running.pop(message.number, None)):
            task.cancel()


def _as_failure(error: Exception) -> Failure:
    if isinstance(error, Failure):
        return error
    if isinstance(error, ValidationError):  # Its own text quotes all the arguments, tokens among them.
        problems = (": ".join([*map(str, problem["loc"]), problem["msg"]]) for problem in error.errors())
        return Failure(Fault.SETTINGS, "vLLM refuses the settings: " + "; ".join(problems).replace("Value error, ", ""))
    if "Engine core initialization failed" in str(error):
        return Failure(Fault.CORE, str(error))
    logging.getLogger("vllm").warning("The host failed.", exc_info=error)
    return Failure(Fault.ENGINE, " ".join(f"{type(error).__name__}: {error}".split()))


async def main(descriptor: int, scratch: str) -> NoReturn:
    subprocess.Popen(
        ["/bin/sh", "-c", _KEEPER, "keeper", scratch], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    os.set_inheritable(descriptor, False)
    channel = await Channel.over(socket.socket(fileno=descriptor))
    try:
        await serve(channel)
    except Exception as error:
        channel.send(_as_failure(error))
    channel.close()
    os._exit(0)  # Nothing is left to save, and an interpreter with torch in it takes seconds to exit.


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), sys.argv[2]))
