"""The path from a request for speech to its audio.

Every caller (a route, a socket, a job, `say` or Python) gets an `Utterance` from `Service.speak` and reads events from
it. `Utterance._run` shows the whole path. In the order in which a request meets them, the modules are:

    service, supervisor     make utterances; start, watch and stop the engine
    request, options        what the caller asks for
    quota                   each API key's limit on characters a minute
    utterance, events       one request's life, and what it yields
    text_input, items       text, whole or streamed, to segments and pauses
    slot_lease              the stream slot that an utterance must hold to use the engine
    segment_queue           hands each segment to the scheduler when it is due, and keeps their order
    segment_task, take      one segment in the engine, and each attempt at it
    checker, cache          judge a take; keep a good one for the next time
    playout, pacing         read the queue's audio in order, at the listener's pace
    output, timeline        samples to bytes; where each segment and word lies in them
    metrics, report         what operators see
"""
