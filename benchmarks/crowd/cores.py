"""The two CPU cores of this benchmark: the server's, and that of the model and the callers."""

import os

SERVER_CORE, LOAD_CORE = range(2)


def run_on(core):
    os.sched_setaffinity(0, {int(os.environ["CROWD_CORES"].split()[core])})
