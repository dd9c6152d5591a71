// Speaks the form's text, and plays what has been spoken.

import "./snippets.js";
import "./spoken-text.js";
import { element, enable, onPress, write } from "./dom.js";
import { askForKey, needsKey } from "./key.js";
import { Player } from "./player.js";
import { Problem } from "./problem.js";
import { Recording, SAMPLE_RATE } from "./recording.js";
import { Download } from "./speak-download.js";
import { currentRequest } from "./speak-form.js";
import { onStatus, status } from "./status.js";
import { record } from "./stream.js";
import { Transcript } from "./transcript.js";
import { Waveform } from "./waveform.js";

const TICK_MS = 30;
// Longer than the server's own default waits, whose errors say more.
const MAX_SILENCE_MS = 75_000;
const SAMPLES_PER_MS = SAMPLE_RATE / 1000;

const problem = new Problem(element("problem"));
const waveform = new Waveform(element("waveform"));
const transcript = new Transcript(element("transcript"), playFrom);
const download = new Download(problem);

/** The latest recording that has any audio, so that a Speak which fails loses nothing. */
let kept = null;
let player = null;
let hangUp = () => {};
let ticker;
let lastSoundAt = 0;

function speak() {
  const request = currentRequest();
  if (!status.isReady) return problem.show({ code: status.stage ? "not_ready" : "unreachable" });
  if (!request.text.trim()) return problem.show({ code: "blank" });
  stop();
  problem.clear();
  const recording = new Recording(request);
  hangUp = record(recording, {
    onAudio() {
      kept = recording;
      player.fill();
    },
    async onEnd(failure) {
      if (failure && needsKey(failure) && (await askForKey())) speak();
      else if (failure) problem.show(failure);
    },
  });
  play(recording, 0);
}

function playFrom(milliseconds) {
  if (player?.recording !== kept) stop();
  play(kept, milliseconds * SAMPLES_PER_MS);
}

function play(recording, fromSample) {
  player?.close();
  player = new Player(recording, fromSample);
  lastSoundAt = performance.now();
  clearInterval(ticker);
  ticker = setInterval(tick, TICK_MS);
  enable(element("stop"), true);
  tick();
}

function tick() {
  player.fill();
  const { recording, position } = player;
  const hasRunDry = position >= recording.length;
  if (hasRunDry && !recording.isGrowing) return finish(outcomeOf(recording));
  if (!hasRunDry) lastSoundAt = performance.now();
  if (performance.now() - lastSoundAt > MAX_SILENCE_MS) {
    problem.show({ code: "stalled" });
    return finish(outcomeOf(recording));
  }
  write(element("activity"), hasRunDry ? "Waiting…" : "Speaking");
  if (recording === kept) showKept(position, player.hasBegun && !hasRunDry);
}

function outcomeOf({ isWhole, length }) {
  if (isWhole) return "Done";
  return length ? "Incomplete" : "Failed";
}

function showKept(position, isSounding) {
  element("recording").hidden = false;
  transcript.show(kept, isSounding ? position / SAMPLES_PER_MS : null);
  waveform.show(kept.peaks, position, kept.expectedLength);
  write(element("first-audio"), `${Math.round(kept.firstAudioMs)} ms`);
  write(element("length"), `${(kept.length / SAMPLE_RATE).toFixed(1)} s`);
  download.offer(kept);
}

function finish(activity) {
  hangUp();
  clearInterval(ticker);
  if (kept) showKept(player.recording === kept ? player.position : kept.length, false);
  player.close();
  player = null;
  write(element("activity"), activity);
  enable(element("stop"), false);
}

function stop() {
  if (player) finish("Stopped");
}

export function enter() {}

export const leave = stop;

export function onKey(event) {
  if (event.key === "Escape") stop();
  if (player && !event.target.matches("input, textarea, select")) transcript.onArrow(event);
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    speak();
  }
}

onPress(element("speak"), speak);
onPress(element("stop"), stop);
onStatus(() => enable(element("speak"), status.isReady));
