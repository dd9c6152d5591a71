"""How an utterance's audio reaches its caller, which decides how it is scheduled."""

from dataclasses import dataclass

from tts_server.speech.policy import Rank


@dataclass(frozen=True)
class Delivery:
    rank: Rank
    admitted: bool = True
    """It passes admission and the server's limits, and so may be refused. Otherwise it waits as long as it takes."""
    paced: bool = False
    """It stays within max_lead of playback, since the client may read on and then throw the audio away."""

    @property
    def live(self) -> bool:
        return self.rank is Rank.PLAYING


SOCKET = Delivery(Rank.PLAYING, paced=True)
HTTP_STREAM = Delivery(Rank.PLAYING)
HTTP_FILE = Delivery(Rank.FILE)
LOCAL_STREAM = Delivery(Rank.PLAYING, admitted=False)
LOCAL_FILE = Delivery(Rank.FILE, admitted=False)
JOB = Delivery(Rank.JOB, admitted=False)
