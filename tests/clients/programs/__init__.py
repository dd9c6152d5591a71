"""Programs that run in the clients' own environment, where neither pytest nor tts_server is installed."""
