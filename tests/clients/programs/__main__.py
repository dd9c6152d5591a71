"""`python -m tests.clients.programs NAME` calls the functions of the module NAME as standard input asks."""

import asyncio
import importlib
import inspect
import os
import pickle
import sys
import traceback

CALL_TIMEOUT = 60
refused = []


def allow_only_loopback(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        refused.append(host)
        raise PermissionError(f"{host} is not loopback")


def main():
    sys.addaudithook(allow_only_loopback)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a client prints goes to the log.
    module = importlib.import_module(f"tests.clients.programs.{sys.argv[1]}")
    while sys.stdin.buffer.peek():
        name, arguments, keywords = pickle.load(sys.stdin.buffer)
        value = failure = None
        try:
            value = getattr(module, name)(*arguments, **keywords)
            if inspect.iscoroutine(value):
                value = asyncio.run(asyncio.wait_for(value, CALL_TIMEOUT))
        except Exception:
            value, failure = None, traceback.format_exc()
        pickle.dump((value, failure, refused), replies)
        replies.flush()


if __name__ == "__main__":
    main()
