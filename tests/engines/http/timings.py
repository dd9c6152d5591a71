from tts_server.engines.http.link import LinkTimings

QUICK = LinkTimings(
    check_interval=0.01,
    recheck_delay=0.001,
    retry_interval=0.01,
    idle_check_interval=0.001,
    lookup_interval=0.001,
    lookup_timeout=30,
    resend_interval=0.001,
)
