// All that the page asks of the server. URLs are relative, so that it works behind a proxy's path prefix.

const REPLY_TIMEOUT_MS = 10_000;
// An oversized message only breaks the connection, where too many small ones get an error that says why.
const PIECES = /.{1,4000}/gsu;

async function request(path, options) {
  const response = await fetch(path, { ...options, cache: "no-store", signal: AbortSignal.timeout(REPLY_TIMEOUT_MS) });
  return response.json();
}

/** Resolves to {stage, engine}. The stage is undefined if the server does not answer. */
export async function readiness() {
  const reply = await request("ready").catch(() => ({}));
  return reply.error ?? reply;
}

export async function listVoices() {
  return (await request("v1/voices")).voices;
}

/**
 * Have a text spoken. Returns a function that hangs up, which cancels.
 * Unless that is called, `onEnd` is called once, with the reason and, for a failure, {code, message}.
 */
export function speak({ text, voice, key }, { onSegment, onAudio, onEnd }) {
  const socket = new WebSocket(new URL("v1/stream", document.baseURI).href.replace(/^http/, "ws"));
  socket.binaryType = "arraybuffer";
  const send = (message) => socket.send(JSON.stringify(message));
  const opening = setTimeout(() => socket.close(), REPLY_TIMEOUT_MS);
  let opened = false;
  let over = false;

  function hangUp() {
    over = true;
    clearTimeout(opening);
    socket.close();
  }

  function end(reason, error) {
    if (over) return;
    hangUp();
    onEnd(reason, error);
  }

  socket.onopen = () => {
    opened = true;
    clearTimeout(opening);
    if (key) send({ type: "auth", key });
    // Unlike `speak`, this gives a segment for each sentence.
    send({ type: "start", voice });
    for (const [piece] of text.matchAll(PIECES)) send({ type: "text", text: piece });
    send({ type: "end" });
  };

  socket.onmessage = ({ data }) => {
    if (over) return;
    if (typeof data !== "string") return onAudio(new Int16Array(data));
    const message = JSON.parse(data);
    if (message.type === "segment") onSegment(message);
    else if (message.type === "done") end(message.reason, message.error);
    else if (message.type === "error") end("error", message);
  };

  socket.onclose = async () => {
    if (!over) end("error", opened ? { code: "connection_lost" } : await whyRefused());
  };

  return hangUp;
}

/** A browser hides why a socket was refused, but an empty request meets most of the same checks. */
async function whyRefused() {
  const reply = await request("v1/synthesize", { method: "POST", body: "{}" }).catch(() => null);
  if (!reply?.error) return { code: "unreachable" };
  return reply.error.stage || reply.error.code === "origin_not_allowed" ? reply.error : { code: "socket_refused" };
}
