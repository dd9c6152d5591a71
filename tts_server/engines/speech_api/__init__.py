"""The speech-api engine: any server with OpenAI's /v1/audio/speech."""
