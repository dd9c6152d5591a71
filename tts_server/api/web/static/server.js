// HTTP requests. URLs are relative, so that the page works behind a proxy's path prefix.

import { currentKey } from "./key.js";

export const REPLY_TIMEOUT_MS = 10_000;
/** For a reply that waits for long work, or a request that carries a file. */
export const WORK_TIMEOUT_MS = 3_600_000;

/** An error of the server's, or one of the page's own codes. */
export class Failure extends Error {
  constructor({ message, ...details }) {
    super(message);
    Object.assign(this, details);
  }
}

export const askJson = (path, options) => ask(path, options, (reply) => (reply.status === 204 ? null : reply.json()));

export function askFile(path, options) {
  const read = async (reply) => ({ blob: await reply.blob(), headers: reply.headers });
  return ask(path, { timeout: WORK_TIMEOUT_MS, ...options }, read);
}

/** Find out whether a file can be had, without fetching it. */
export function checkFile(path) {
  return ask(path, { timeout: WORK_TIMEOUT_MS }, (reply) => reply.body.cancel());
}

export const post = (fields) => ({ method: "POST", body: JSON.stringify(fields) });

/** Throws only Failures. */
async function ask(path, { timeout = REPLY_TIMEOUT_MS, key = currentKey(), signal, ...options } = {}, read) {
  const deadline = AbortSignal.timeout(timeout);
  const headers = withAuthorization(options.headers, key);
  try {
    const ending = signal ? AbortSignal.any([signal, deadline]) : deadline;
    const reply = await fetch(path, { ...options, headers, cache: "no-store", signal: ending });
    if (reply.ok) return await read(reply);
    const { error } = await reply.json().catch(() => ({}));
    throw new Failure(error?.code ? error : { code: reply.status === 413 ? "too_large_for_proxy" : "unreachable" });
  } catch (error) {
    if (signal?.aborted) throw new Failure({ code: "aborted" });
    if (error instanceof Failure) throw error;
    const wasUpload = options.body instanceof FormData;
    throw new Failure({ code: wasUpload && (await isAlive()) ? "upload_broken" : "unreachable" });
  }
}

function withAuthorization(headers, key) {
  try {
    return new Headers({ ...headers, ...(key && { Authorization: `Bearer ${key}` }) });
  } catch {
    throw new Failure({ code: "invalid_api_key" }); // It has a character that no header can hold.
  }
}

function isAlive() {
  return askJson("health").then(Boolean, () => false);
}
