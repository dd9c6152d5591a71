"""The benchmark of the host's CPU time under hundreds of live streams."""
