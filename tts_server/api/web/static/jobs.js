// The job routes. A book on the page is a job on the server.

import { askFile, askJson, post, WORK_TIMEOUT_MS } from "./server.js";

const MAX_LISTED = 1_000;
const PATIENT = { timeout: WORK_TIMEOUT_MS };

export const isUnfinished = ({ status }) => ["queued", "running", "paused"].includes(status);

export const previewJob = (file, options, signal) => askJson("v1/jobs/preview", { ...upload(file, options), signal });
export const createJob = (file, options) => askJson("v1/jobs", upload(file, options));
export const listJobs = async (signal) => (await askJson(`v1/jobs?limit=${MAX_LISTED}`, { signal })).jobs;
export const getJob = (id, signal) => askJson(`v1/jobs/${id}`, { signal });
export const pauseJob = (id) => askJson(`v1/jobs/${id}/pause`, { method: "POST", ...PATIENT });
export const resumeJob = (id) => askJson(`v1/jobs/${id}/resume`, { method: "POST" });
export const deleteJob = (id) => askJson(`v1/jobs/${id}`, { method: "DELETE", ...PATIENT });
export const redoJob = (id, redo) => askJson(`v1/jobs/${id}/redo`, { ...post(redo), ...PATIENT });

export function listSegments(id, query, signal) {
  return askJson(`v1/jobs/${id}/segments?${new URLSearchParams(query)}`, { signal });
}

export async function segmentAudio(id, index, signal) {
  return (await askFile(`v1/jobs/${id}/segments/${index}/audio`, { signal })).blob;
}

function upload(file, options) {
  const body = new FormData();
  body.append("file", file);
  for (const [name, value] of Object.entries(options)) if (value) body.append(name, value);
  return { method: "POST", body, ...PATIENT };
}
