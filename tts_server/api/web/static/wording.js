// The server's stages and errors in plain words.

const STAGES = new Map([
  ["downloading", "Downloading the model…"],
  ["loading", "Loading the model…"],
  ["warming up", "Warming up…"],
  ["reconnecting", "Waiting for the model’s server to come back…"],
  ["draining", "Shutting down…"],
  ["stopped", "Shutting down…"],
  ["failed", "The model failed. The server’s log says why."],
]);

const ERRORS = new Map([
  ["empty_text", "There is nothing to say. Type some words first."],
  ["text_too_long", "The text is too long for this server. Try a part of it."],
  ["overloaded", "The server is busy with other listeners. Try again in a moment."],
  ["not_ready", "The server is not ready yet. Try again when it says Ready."],
  ["shutting_down", "The server is shutting down. Try again when it says Ready."],
  ["too_many_sockets", "The server is busy with other listeners. Try again in a moment."],
  ["invalid_api_key", "This server needs an API key. Press Speak to enter one."],
  ["unreachable", "The server does not answer. Check that it is running."],
  ["connection_lost", "The connection broke before the speech was complete. Try again."],
  ["socket_refused", "No stream could be opened. The server may be full, or a proxy may be blocking WebSockets."],
  ["truncated", "The model did not finish a sentence, so that sentence was cut short. Try again, or reword it."],
]);

export function describeStage({ stage, engine }) {
  if (stage === "ready") return `Ready · ${engine}`;
  return STAGES.get(stage) ?? "No answer from the server. Still trying…";
}

export function describeError({ code, message }) {
  return ERRORS.get(code) ?? message;
}
