// Watches whether the server is ready, and what voices it has.

import { onKeyGiven } from "./key.js";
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
  const { stage, engine = status.engine } = await askJson("ready", { signal, key: "" }).catch((failure) => failure);
  // Where keys have their own voices, the list comes once the user has given a key.
  const { voices = status.voices } = stage ? await askJson("v1/voices", { signal }).catch(() => ({})) : {};
  if (signal.aborted) return;
  Object.assign(status, { stage, engine, voices, isReady: stage === "ready" });
  listeners.forEach((listener) => listener());
  return status.isReady ? POLL_MS.ready : POLL_MS.waiting;
});

onKeyGiven(() => statusPoll.start());
