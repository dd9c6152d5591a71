// Shows what will be said for what is written, while its panel is open.

import { create, element, write } from "./dom.js";
import { describeError } from "./error-wording.js";
import { needsKey, onKeyGiven, withKey } from "./key.js";
import { askJson, Failure, post } from "./server.js";
import { currentRequest, onFormChange } from "./speak-form.js";
import { onStatus, status } from "./status.js";
import { number } from "./units.js";

const TYPING_PAUSE_MS = 400;
const TIMEOUT_MS = 60_000;
const MAX_ROWS = 300;

const panel = element("spoken");
let asking = new AbortController();
let timer;
let waitsForServer = false;
let waitsForKey = false;

/** `run` is `withKey` only where the user has just asked, so that no dialog breaks into typing. */
async function refresh(run = (action) => action()) {
  asking.abort();
  if (!panel.open) return;
  const { signal } = (asking = new AbortController());
  const request = currentRequest();
  waitsForServer = waitsForKey = false;
  try {
    if (!request.text.trim()) throw new Failure({ code: "blank" });
    const { segments } = await run(() => askJson("v1/text", { ...post(request), signal, timeout: TIMEOUT_MS }));
    const { length } = segments;
    show(segments, length > MAX_ROWS ? `These are the first ${MAX_ROWS} of ${number(length)} parts.` : "");
  } catch (failure) {
    if (signal.aborted) return;
    waitsForServer = Boolean(failure.stage || failure.retry_after_ms) || failure.code === "unreachable";
    waitsForKey = needsKey(failure);
    show([], describeError(failure));
  }
}

function show(segments, note) {
  const rows = segments.slice(0, MAX_ROWS).map(({ text, spoken }) => {
    const row = create("tr");
    row.append(...[text, spoken].map((textContent) => create("td", { textContent, dir: "auto" })));
    return row;
  });
  element("spoken-rows").replaceChildren(...rows);
  element("spoken-table").hidden = !rows.length;
  write(element("spoken-note"), note);
}

panel.ontoggle = () => {
  clearTimeout(timer); // A refresh for earlier typing would abort this one, which may ask for a key.
  refresh(withKey);
};
onFormChange(() => {
  clearTimeout(timer);
  timer = setTimeout(refresh, TYPING_PAUSE_MS);
});
onStatus(() => status.isReady && waitsForServer && refresh());
onKeyGiven(() => waitsForKey && refresh());
