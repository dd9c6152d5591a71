// Watches whether the server is ready, and what voices it has.

import { Poll } from "./poll.js";
import { askJson } from "./server.js";

const POLL_MS = { waiting: 1_000, ready: 5_000 };
const listeners = [];

/** The stage is undefined while the server does not answer. */
export const status = { stage: undefined, engine: "", isReady: false, voices: [] };

/** `listener` is called after each look. */
export function onStatus(listener) {
  listeners.push(listener);
}

export const statusPoll = new Poll(async (signal) => {
  const askOpenly = (path) => askJson(path, { signal, key: "" });
  const { stage, engine = status.engine } = await askOpenly("ready").catch((failure) => failure);
  const { voices = status.voices } = stage ? await askOpenly("v1/voices").catch(() => ({})) : {};
  if (signal.aborted) return;
  Object.assign(status, { stage, engine, voices, isReady: stage === "ready" });
  listeners.forEach((listener) => listener());
  return status.isReady ? POLL_MS.ready : POLL_MS.waiting;
});
