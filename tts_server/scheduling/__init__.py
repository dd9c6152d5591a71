"""The sharing of one engine among many utterances.

`admission` grants stream slots, which `shares` divides among API keys. `scheduler` runs the segments of the utterances
that hold one, as `policy` chooses. `meter` times every request to the engine, including those of `probes`, and
`stream_limit` works out from that how many live streams the engine can serve.
"""
