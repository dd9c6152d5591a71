"""The messages between a proxy and a replica. They are ASGI messages, which Ray carries along with the client's.

Ray queues whatever either side sends, without limit. So each side confirms what it has handed on, and stops sending
while a window's worth is unconfirmed.
"""

from starlette.types import Message, Scope

from tts_server.utils.aio import Notifier

MAY_PASS = "tts_server.may_pass"
"""A key of the scope: whether a full replica may turn the request down."""
TAKEN = "tts_server.taken"
"""The replica's first message if it keeps the request. It carries `client_timeout` and `max_message_size`."""
PASSED = "tts_server.passed"
"""The replica's first message if it turns the request down."""
RECEIPT = "tts_server.receipt"
"""Either side's message that it has handed on `size` more bytes."""

# Ray sends a request to the replicas that hold the model it names. A replica holds one of these two.
ROOM = "room"
BUSY = "busy"

WINDOW = 2**18
RECEIPT_EVERY = WINDOW // 4
# Empty messages take memory too.
MESSAGE_OVERHEAD = 256


class FlowWindow:
    """One side's count of the bytes that are under way in both directions."""

    def __init__(self) -> None:
        self._unconfirmed = 0
        self._unreported = 0
        self._changed = Notifier()
        self.closed = False

    async def wait_for_room(self) -> None:
        await self._changed.until(lambda: self._unconfirmed < WINDOW or self.closed)

    def sent(self, message: Message) -> None:
        self._unconfirmed += payload_size(message) + MESSAGE_OVERHEAD

    def confirm(self, receipt: Message) -> None:
        self._unconfirmed -= receipt["size"]
        self._changed.notify()

    def handed_on(self, message: Message) -> Message | None:
        """The receipt to send back, if one is due."""
        self._unreported += payload_size(message) + MESSAGE_OVERHEAD
        if self._unreported < RECEIPT_EVERY:
            return None
        size, self._unreported = self._unreported, 0
        return {"type": RECEIPT, "size": size}

    def close(self) -> None:
        self.closed = True
        self._changed.notify()


def payload_size(message: Message) -> int:
    return len(message.get("body") or message.get("bytes") or (message.get("text") or "").encode())


def disconnect(scope: Scope) -> Message:
    return {"type": f"{scope['type']}.disconnect", "code": 1006}


def is_disconnect(message: Message) -> bool:
    return bool(message["type"].endswith(".disconnect"))
