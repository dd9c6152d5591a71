"""Fork handlers that keep a child from inheriting a held lock.

A fork copies every lock as it stands, but no other thread. A lock that one of them held stays held for ever, and a
synthesizer in the child would wait on it.
"""

import functools
import importlib
import os
import sys
import threading


def fork_safe_lock() -> threading.Lock:
    """A lock that every fork waits for. It is for a native library, which a fork must not copy in mid-call."""
    lock = threading.Lock()
    if sys.platform != "win32":
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


@functools.cache
def free_locks_in_children() -> None:
    """Have every later fork free the locks of Python that our threads take. None of them is public."""
    if sys.platform != "win32":
        for free in (_abandon_imports, _renew_cached_property_locks):
            os.register_at_fork(after_in_child=free)


def _abandon_imports() -> None:
    """Leave each import that another thread had begun as if it had failed, so that the child can begin it anew."""
    locks = getattr(importlib._bootstrap, "_module_locks", {})
    for name, reference in list(locks.items()):
        if getattr(reference(), "owner", None) not in (None, threading.get_ident()):
            del locks[name]
            if getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False):
                del sys.modules[name]


def _renew_cached_property_locks() -> None:
    """Python 3.11 holds one lock for all of a class's objects while it works out a cached property."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("tts_server.")]
    classes = {value for module in modules for value in vars(module).values() if isinstance(value, type)}
    for member in (member for owner in classes for member in vars(owner).values()):
        if isinstance(member, functools.cached_property) and hasattr(member, "lock"):
            member.lock = threading.RLock()
