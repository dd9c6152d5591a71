// Asks how a sentence or a name should be. Each `redo` gets the body of a redo request, and sends it.

import { ClipPlayer } from "./clip-player.js";
import { element, fillMenu, fillRows, onPress, write } from "./dom.js";
import { editable, unescaped } from "./escapes.js";
import { FormDialog } from "./form-dialog.js";
import { listTakes, segmentAudio } from "./jobs.js";
import { inLine } from "./units.js";
import { speedMenu, voiceMenu, voiceNamed } from "./voice-choice.js";
import { describeDoubt, describeVoice } from "./wording.js";

const sentenceDialog = new FormDialog(element("sentence-dialog"));
const nameDialog = new FormDialog(element("name-dialog"));
const player = new ClipPlayer(sentenceDialog.problem);
const [sentence, voice, speed] = ["sentence", "redo-voice", "redo-speed"].map(element);
const [written, said] = ["written", "said"].map(element);
let loadingTakes = new AbortController();

export function correctSentence(id, segment, redo) {
  const which = { segments: [segment.index], revision: segment.revision };
  const { shown, restore } = editable(segment.text);
  const fill = () => {
    sentence.value = shown;
    fillMenu(voice, [...(voiceNamed(segment.voice) ? [] : [[segment.voice, segment.voice]]), ...voiceMenu()]);
    fillMenu(speed, speedMenu(segment.speed));
    [voice.value, speed.value] = [segment.voice, segment.speed];
  };
  const unedited = shown.replace(/\r\n?/g, "\n"); // A text box has its own line ends.
  const send = () =>
    redo({
      ...which,
      ...(sentence.value !== unedited && { text: restore(sentence.value) }),
      ...(voice.value !== segment.voice && { voice: voice.value }),
      ...(Number(speed.value) !== segment.speed && { speed: Number(speed.value) }),
    });
  sentenceDialog.open(send, { subject: `${segment.index} in ${segment.revision}`, fill });
  element("takes-box").hidden = true;
  if (segment.kept_takes > 1) showTakes(id, segment, (take) => sentenceDialog.send(() => redo({ ...which, take })));
}

async function showTakes(id, { index }, putBack) {
  loadingTakes.abort();
  const { signal } = (loadingTakes = new AbortController());
  await sentenceDialog.problem.attempt(async () => {
    const takes = await listTakes(id, index, signal);
    const wereReworded = takes.some(({ text }) => text !== takes[0].text);
    fillRows(element("takes"), "take-row", takes, (row, each) => {
      const [play, use] = row.querySelectorAll("button");
      const name = `take ${each.take + 1}`;
      row.setAttribute("aria-current", each.current);
      write(row.querySelector(".words"), wereReworded ? unescaped(each.text) : "");
      const facts = inLine(`Take ${each.take + 1}`, describeVoice(each), each.current && "in the book");
      write(row.querySelector(".note"), facts);
      write(row.querySelector(".remark"), describeDoubt(each.doubt));
      play.setAttribute("aria-label", `Play ${name}`);
      use.setAttribute("aria-label", `Put back ${name}`);
      use.hidden = each.current;
      onPress(play, () => player.toggle(play, (signal) => segmentAudio(id, index, signal, each.take)));
      onPress(use, () => putBack(each.take));
    });
    element("takes-box").hidden = false;
  });
}

export function correctName(redo) {
  const selected = getSelection().toString().trim();
  const send = () => redo({ pronunciations: { [written.value.trim()]: said.value.trim() } });
  nameDialog.open(send, { subject: selected, fill: () => ([written.value, said.value] = [selected, ""]) });
}

/** What was typed for one book is nothing to another. */
export function forgetCorrections() {
  sentenceDialog.forget();
  nameDialog.forget();
}

element("sentence-dialog").onclose = () => {
  loadingTakes.abort();
  player.stop();
};
