// The job routes. A book on the page is a job on the server.

import { askFile, askJson, post, WORK_TIMEOUT_MS } from "./server.js";

const MAX_LISTED = 1_000;
const PATIENT = { timeout: WORK_TIMEOUT_MS };

export const isUnfinished = ({ status }) => ["queued", "running", "paused"].includes(status);

export const previewJob = (file, options, signal) => askJson("v1/jobs/preview", { ...upload(file, options), signal });
export const createJob = (file, options, tags) => askJson("v1/jobs", upload(file, options, tags));
export const listJobs = async (signal) => (await askJson(`v1/jobs?limit=${MAX_LISTED}`, { signal })).jobs;
export const getJob = (id, signal) => askJson(`v1/jobs/${id}`, { signal });
export const pauseJob = (id) => askJson(`v1/jobs/${id}/pause`, { method: "POST", ...PATIENT });
export const resumeJob = (id) => askJson(`v1/jobs/${id}/resume`, { method: "POST" });
export const deleteJob = (id) => askJson(`v1/jobs/${id}`, { method: "DELETE", ...PATIENT });
export const redoJob = (id, redo) => askJson(`v1/jobs/${id}/redo`, { ...post(redo), ...PATIENT });
export const exportJob = (id, form) => askJson(`v1/jobs/${id}/export`, { ...post(form), ...PATIENT });

export async function listTakes(id, index, signal) {
  return (await askJson(`v1/jobs/${id}/segments/${index}/takes`, { signal })).takes;
}

export function listSegments(id, query, signal) {
  return askJson(`v1/jobs/${id}/segments?${new URLSearchParams(query)}`, { signal, ...(query.search && PATIENT) });
}

/** Without a `take`, the one that is in the book. */
export async function segmentAudio(id, index, signal, take) {
  const query = take === undefined ? "" : `?take=${take}`;
  return (await askFile(`v1/jobs/${id}/segments/${index}/audio${query}`, { signal })).blob;
}

/** An empty option is left out, but an empty tag is sent: it removes the document's own. */
function upload(file, options, tags = {}) {
  const body = new FormData();
  body.append("file", file);
  for (const [name, value] of Object.entries(options)) {
    if (value) body.append(name, typeof value === "object" ? JSON.stringify(value) : value);
  }
  for (const [name, value] of Object.entries(tags)) body.append(name, value);
  return { method: "POST", body, ...PATIENT };
}
