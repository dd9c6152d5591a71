"""The freeing of PyAV's filter graphs as soon as they are done with.

A graph and its filters refer to each other, and PyAV has no way to close one. It would wait for the garbage collector,
which sees a dozen small objects and not the megabyte of buffers behind them.
"""

import gc
import weakref


def free_filter_graph(holder: object) -> None:
    """Free a graph, or the one inside a resampler or an encoder. `holder` must not be used again."""
    from av import AudioResampler
    from av.filter import Graph

    for part in gc.get_referents(holder):
        if isinstance(part, AudioResampler | Graph):
            free_filter_graph(part)
        elif isinstance(holder, Graph) and isinstance(part, dict | list):
            part.clear()


def free_filter_graph_with(owner: object, holder: object) -> None:
    """Free the graph of `holder` when `owner` is collected."""
    weakref.finalize(owner, free_filter_graph, holder).atexit = False  # At exit, another thread may still be using it.
