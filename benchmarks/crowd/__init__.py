"""The benchmarks with hundreds of live streams: the host's CPU time, and a simulation of the whole path."""
