"""The back end of a page that speaks. It keeps the API key, and gives each visitor a token that is worth little.

TTS_API_KEYS=my-key tts-server serve --allowed-origins http://127.0.0.1:8080
API_KEY=my-key python samples/browser/backend.py [http://127.0.0.1:8000] [8080]

Then open http://127.0.0.1:8080.
"""

import json
import os
import sys
from pathlib import Path
from urllib.request import Request, urlopen

import uvicorn
from fastapi import FastAPI
from fastapi.responses import FileResponse

LIMITS = {"ttl_seconds": 60, "max_characters": 500}


def main(url="http://127.0.0.1:8000", port="8080"):
    app, headers = FastAPI(), {"Authorization": f"Bearer {os.environ['API_KEY']}"}

    @app.get("/")
    def page():
        return FileResponse(Path(__file__).with_name("index.html"))

    @app.post("/token")
    def token():
        # Check your visitor's login here, since whoever gets a token speaks at your cost.
        with urlopen(Request(f"{url}/v1/tokens", json.dumps(LIMITS).encode(), headers), timeout=5) as reply:
            return {"token": json.load(reply)["token"], "url": f"{url.replace('http', 'ws', 1)}/v1/stream"}

    uvicorn.run(app, port=int(port))


main(*sys.argv[1:])
