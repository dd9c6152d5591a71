// Asks in what form a finished book is wanted, and has the server write it so.

import { element } from "./dom.js";
import { FormDialog } from "./form-dialog.js";
import { exportJob } from "./jobs.js";
import { OutputFields } from "./output-fields.js";
import { Failure } from "./server.js";

const dialog = new FormDialog(element("export-dialog"));
const output = new OutputFields(element("export-format"), element("export-output"));
const perChapter = element("per-chapter");

/** `onBegun` gets the revision that is being written, and the route of the download that is wanted of it. */
export function askForExport(job, onBegun) {
  output.reset(job);
  perChapter.checked = false;
  perChapter.closest("label").hidden = !job.chapters.length;
  dialog.open(async () => {
    const tags = output.changedTags;
    if (tags.cover) tags.cover = await asDataUrl(tags.cover);
    const { revision } = await exportJob(job.id, { ...output.options, ...tags });
    await onBegun({ revision, route: perChapter.checked ? "chapters" : "audio" });
  });
}

function asDataUrl(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new Failure({ code: "upload_broken" }));
    reader.readAsDataURL(file);
  });
}
