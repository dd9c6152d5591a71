// The voices beside the narrator's: one for quoted speech, and one for each speaker of a script.

import { element, fillMenu, fromTemplate } from "./dom.js";
import { onStatus } from "./status.js";
import { voiceMenu } from "./voice-choice.js";

const speakers = element("cast");

export function addSpeaker() {
  const row = fromTemplate("speaker-row");
  fillMenu(row.querySelector("select"), voiceMenu());
  speakers.append(row);
  row.querySelector("input").focus();
}

export function clearSpeakers() {
  speakers.replaceChildren();
}

/** As fields of a form. A speaker without a name is passed over. */
export function castOptions() {
  const cast = [...speakers.children]
    .map((row) => [row.querySelector("input").value.trim().replace(/:$/, ""), row.querySelector("select").value])
    .filter(([name]) => name);
  return {
    dialogue_voice: element("dialogue-voice").value,
    cast: cast.length ? JSON.stringify(Object.fromEntries(cast)) : "",
  };
}

onStatus(() => fillMenu(element("dialogue-voice"), [["", "The narrator"], ...voiceMenu()]));
