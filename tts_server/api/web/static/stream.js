// Fills a recording from the server's socket.

import { currentKey } from "./key.js";
import { askJson, post, REPLY_TIMEOUT_MS } from "./server.js";

// An oversized message only breaks the connection, where too many small ones get an error that says why.
const PIECES = /.{1,10000}/gsu;

/**
 * Have `recording.request` spoken. Returns a function that hangs up, which cancels.
 * Unless that is called, `onEnd` is called once: with {code, message}, or with nothing if all went well.
 */
export function record(recording, { onAudio, onEnd }) {
  const socket = new WebSocket(new URL("v1/stream", document.baseURI).href.replace(/^http/, "ws"));
  socket.binaryType = "arraybuffer";
  const send = (message) => socket.send(JSON.stringify(message));
  const opening = setTimeout(() => socket.close(), REPLY_TIMEOUT_MS);
  let opened = false;

  function hangUp() {
    recording.isGrowing = false;
    clearTimeout(opening);
    socket.close();
  }

  function end(failure, warning) {
    if (!recording.isGrowing) return;
    hangUp();
    recording.isWhole = !failure;
    onEnd(failure ?? warning);
  }

  socket.onopen = () => {
    opened = true;
    clearTimeout(opening);
    const { text, ...options } = recording.request;
    if (currentKey()) send({ type: "auth", key: currentKey() });
    send({ type: "start", ...options, timestamps: true });
    for (const [piece] of text.matchAll(PIECES)) send({ type: "text", text: piece });
    send({ type: "end" });
  };

  socket.onmessage = ({ data }) => {
    if (!recording.isGrowing) return;
    if (typeof data !== "string") {
      recording.add(new Int16Array(data));
      return onAudio();
    }
    const message = JSON.parse(data);
    if (message.type === "segment") recording.segments.push(message);
    else if (message.type === "words") recording.words.push(...message.words);
    else if (message.type === "error") end(message);
    else if (message.type === "done") end(failureOf(message, recording), message.warnings?.[0]);
  };

  socket.onclose = async () => {
    if (recording.isGrowing) end(opened ? { code: "connection_lost" } : await whyRefused());
  };

  return hangUp;
}

/** Streamed text may have nothing to say, which is no error to the server. */
function failureOf({ reason, error }, { length }) {
  if (reason !== "complete") return error ?? { code: reason };
  return length ? null : { code: "empty_text" };
}

/** A browser hides why a socket was refused, but an empty request meets most of the same checks. */
async function whyRefused() {
  const failure = await askJson("v1/synthesize", post({})).catch((failure) => failure);
  const explainsIt = failure.stage || ["unreachable", "origin_not_allowed"].includes(failure.code);
  return explainsIt ? failure : { code: "socket_refused" };
}
