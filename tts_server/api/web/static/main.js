// Connects the page's controls to a reading.

import { Editor } from "./editor.js";
import { SAMPLE_RATE } from "./player.js";
import { Reading } from "./reading.js";
import { listVoices, readiness } from "./server.js";
import { Waveform } from "./waveform.js";
import { describeError, describeStage } from "./wording.js";

const POLL_MS = { waiting: 1_000, ready: 5_000 };

const element = (id) => document.getElementById(id);
const editor = new Editor(element("editor"));
const waveform = new Waveform(element("waveform"));

let voices = [];
let key = "";
let reading = null;
let recording = null;
let downloadUrl = "";

/** A screen reader announces every write to a live region, so nothing is written twice. */
function write(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

/** Unlike `disabled`, this does not take the keyboard's focus away. */
function enable(id, enabled) {
  element(id).setAttribute("aria-disabled", !enabled);
}

async function watchServer() {
  const status = await readiness();
  const ready = status.stage === "ready";
  if (status.stage) await listVoices().then(showVoices, () => {});
  write("stage", describeStage(status));
  element("stage").classList.toggle("ready", ready);
  enable("speak", ready);
  if (ready && element("problem").dataset.code === "not_ready") showProblem(null);
  setTimeout(watchServer, ready ? POLL_MS.ready : POLL_MS.waiting);
}

function showVoices(offered) {
  if (!offered || JSON.stringify(offered) === JSON.stringify(voices)) return;
  voices = offered;
  element("voice").replaceChildren(...voices.map((voice) => new Option(voice.name, voice.voice_id)));
  showTags();
}

function showTags() {
  const { tags } = voices[element("voice").selectedIndex];
  const buttons = tags.map((tag) => {
    const button = document.createElement("button");
    button.textContent = `<${tag}>`;
    button.setAttribute("aria-label", `Insert ${tag}`);
    button.onclick = () => editor.insert(`<${tag}>`);
    return button;
  });
  element("tags").replaceChildren(...buttons);
  element("tags").hidden = !tags.length;
}

function showProblem(error) {
  element("problem").dataset.code = error?.code ?? "";
  write("problem", error ? describeError(error) : "");
  if (["invalid_api_key", "token_expired"].includes(error?.code)) askForKey();
}

function askForKey() {
  write("key-reason", key ? "That key was not accepted. Try another." : "This server needs an API key.");
  key = element("key").value = "";
  element("key-dialog").showModal();
}

function speak() {
  stop();
  showProblem(null);
  reading = new Reading({ text: editor.text, voice: element("voice").value || null, key }, showProblem);
  recording = reading.recording;
  enable("stop", true);
  follow(reading);
}

function follow(followed, highlighted) {
  if (followed !== reading) return;
  const heard = reading.samplesHeard();
  if (!reading.receiving && heard >= recording.length) return finish(recording.whole ? "Done" : "Incomplete");
  const segment = reading.segmentAt(heard);
  if (segment !== highlighted) editor.highlight(reading.placeOf(segment));
  write("activity", heard ? "Speaking" : "Waiting…");
  showProgress(reading);
  requestAnimationFrame(() => follow(followed, segment));
}

function showProgress(shown) {
  waveform.show(recording.peaks, shown.samplesHeard(), shown.expectedLength());
  write("first-audio", shown.firstAudioMs === null ? "–" : `${Math.round(shown.firstAudioMs)} ms`);
  write("length", recording.length ? `${(recording.length / SAMPLE_RATE).toFixed(1)} s` : "–");
  enable("download", recording.length && !shown.receiving);
}

function finish(activity) {
  reading.close();
  showProgress(reading);
  reading = null;
  editor.highlight(null);
  write("activity", activity);
  enable("stop", false);
}

function stop() {
  if (reading) finish("Stopped");
}

function download() {
  if (!recording?.length || reading?.receiving) return;
  URL.revokeObjectURL(downloadUrl);
  const link = document.createElement("a");
  link.href = downloadUrl = URL.createObjectURL(recording.toWav());
  link.download = recording.whole ? "speech.wav" : "speech-incomplete.wav";
  link.click();
}

element("speak").onclick = speak;
element("stop").onclick = stop;
element("download").onclick = download;
element("voice").onchange = showTags;
element("key-cancel").onclick = () => element("key-dialog").close();
element("key-form").onsubmit = () => {
  key = element("key").value.trim();
  speak();
};
document.onkeydown = (event) => {
  if (element("key-dialog").open || event.isComposing || event.repeat) return;
  if (event.key === "Escape") stop();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    speak();
  }
};

watchServer();
