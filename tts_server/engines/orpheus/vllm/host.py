"""The program that the service starts to run vLLM: `python -m ...host SOCKET SCRATCH`."""

import asyncio
import logging
import os
import signal
import socket
import subprocess
import sys
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING, NoReturn

from pydantic import ValidationError

from tts_server.config.messages import place_and_reason
from tts_server.engines.orpheus.vllm.messages import (
    Abort,
    ArgumentsChecked,
    CheckArguments,
    Fault,
    Generate,
    HostChannel,
    HostFailure,
    LoadModel,
)

if TYPE_CHECKING:
    from tts_server.engines.orpheus.vllm.driver import VllmDriver

# Standard input ends when the service does, however it died. A shell notices that even while this interpreter is
# stuck or dead, and ends the process group as the service would have.
_WATCHDOG = 'trap "" HUP INT TERM USR1; read -r line; kill -s USR1 0; sleep 1; rm -rf "$1"; kill -s KILL 0'


async def serve(channel: HostChannel) -> None:
    from tts_server.engines.orpheus.vllm.driver import VllmDriver, check_installation

    while isinstance(message := await channel.receive(), CheckArguments):
        check_installation(message)
        channel.send(ArgumentsChecked())
    if not isinstance(message, LoadModel):
        return
    driver = VllmDriver(message)
    channel.send(await driver.warm_up())
    work = [asyncio.create_task(_serve_requests(channel, driver)), asyncio.create_task(driver.watch())]
    done, _ = await asyncio.wait(work, return_when=asyncio.FIRST_COMPLETED)
    done.pop().result()


async def _serve_requests(channel: HostChannel, driver: "VllmDriver") -> None:
    running: dict[int, asyncio.Task[None]] = {}

    async def relay(command: Generate) -> None:
        try:
            await driver.generate(command, channel.send)
        finally:
            running.pop(command.number, None)

    while message := await channel.receive():
        if isinstance(message, Generate):
            running[message.number] = asyncio.create_task(relay(message))
        elif isinstance(message, Abort) and (task := running.pop(message.number, None)):
            task.cancel()


def _as_failure(error: Exception) -> HostFailure:
    if isinstance(error, HostFailure):
        return error
    if isinstance(error, ValidationError):  # Its own text quotes all the arguments, tokens among them.
        problems = "; ".join(map(place_and_reason, error.errors()))
        return HostFailure(Fault.SETTINGS, f"vLLM refuses the settings: {problems}")
    if "Engine core initialization failed" in str(error):
        return HostFailure(Fault.CORE, str(error))
    logging.getLogger("vllm").warning("The host failed.", exc_info=error)
    return HostFailure(Fault.ENGINE, " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":"))


def _prepare_shutdown(scratch: str) -> None:
    """vLLM has nothing to save, so it is ended by SIGUSR1, which it does not handle.

    Only Python's resource tracker is made to ignore it, and lives on to remove the shared memory of the others.
    """
    silent = subprocess.DEVNULL
    subprocess.Popen(["/bin/sh", "-c", _WATCHDOG, "keeper", scratch], stdout=silent, stderr=silent)
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    resource_tracker.ensure_running()
    signal.signal(signal.SIGUSR1, signal.SIG_DFL)


async def main(descriptor: int, scratch: str) -> NoReturn:
    _prepare_shutdown(scratch)
    os.set_inheritable(descriptor, False)
    channel = await HostChannel.over(socket.socket(fileno=descriptor))
    try:
        await serve(channel)
    except Exception as error:
        channel.send(_as_failure(error))
    channel.close()
    os._exit(0)  # An interpreter with torch in it takes seconds to exit.


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), sys.argv[2]))
