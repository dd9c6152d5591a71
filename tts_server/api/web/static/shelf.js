// The list of books: the server's own if it gives one, and else those that this browser has started.

import { element, fillRows, onPress, write } from "./dom.js";
import { getJob, isUnfinished, listJobs } from "./jobs.js";
import { askForKey, needsKey } from "./key.js";
import { forgetBook, ownBooks, titleOf } from "./own-books.js";
import { Poll } from "./poll.js";
import { Problem } from "./problem.js";
import { inLine, moment } from "./units.js";
import { describeEdition, describeJobState, describeProgress } from "./wording.js";

const POLL_MS = { busy: 2_000, idle: 15_000 };

const problem = new Problem(element("shelf-problem"));
/** Those that have ended are asked for once a visit. */
const ended = new Map();
let isListed = true;

const poll = new Poll(async (signal) => {
  try {
    const jobs = await findJobs(signal);
    problem.clear();
    element("unlock").hidden = true;
    element("shelf-empty").hidden = jobs.length > 0;
    fillRows(element("shelf"), "shelf-row", jobs, (row, job) => showJob(row, job, jobs));
    return jobs.some(isUnfinished) ? POLL_MS.busy : POLL_MS.idle;
  } catch (failure) {
    if (signal.aborted) return;
    element("unlock").hidden = !needsKey(failure);
    if (!needsKey(failure)) problem.showInPlace(failure);
    return POLL_MS.busy;
  }
});

async function findJobs(signal) {
  try {
    if (isListed) return await listJobs(signal);
  } catch (failure) {
    if (failure.code !== "listing_disabled") throw failure;
    isListed = false;
  }
  return Promise.all(ownBooks().map(({ id }) => ended.get(id) ?? findJob(id, signal)));
}

/** One that is gone is not forgotten unasked: the server may have been started on another folder. */
async function findJob(id, signal) {
  const job = await getJob(id, signal).catch((failure) => {
    if (failure.code !== "not_found") throw failure;
    return { id, status: "gone" };
  });
  if (!isUnfinished(job)) ended.set(id, job);
  return job;
}

function showJob(row, job, jobs) {
  const [link, state, forget, edition, progress] = row.children;
  const withSeconds = jobs.some((other) => other !== job && Math.abs(other.created_at - job.created_at) < 60);
  write(edition, inLine(describeEdition(job), job.created_at && moment(job.created_at, { withSeconds })));
  link.href = `#books/${job.id}`;
  write(link, titleOf(job));
  write(state, inLine(describeJobState(job), describeProgress(job)));
  progress.hidden = !isUnfinished(job);
  progress.value = job.progress ?? 0;
  forget.hidden = job.status !== "gone";
  onPress(forget, () => {
    forgetBook(job.id);
    element("shelf-title").focus();
    poll.start();
  });
}

export function showShelf() {
  isListed = true;
  ended.clear();
  poll.start();
}

export function stopShelf() {
  poll.stop();
}

onPress(element("unlock"), async () => (await askForKey()) && problem.attempt(listJobs).then(showShelf));
