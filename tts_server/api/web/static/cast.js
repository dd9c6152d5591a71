// The voices beside the narrator's: one for quoted speech, and one for each speaker of a play or a script.

import { element, fillMenu, fillRows, fromTemplate, onPress, write } from "./dom.js";
import { onStatus, status } from "./status.js";
import { count, inLine } from "./units.js";
import { baseLanguage, voiceMenu, voiceNamed } from "./voice-choice.js";

const [found, typed, dialogueVoice] = ["found-speakers", "typed-speakers", "dialogue-voice"].map(element);

const orNarrator = () => [["", "The narrator"], ...voiceMenu()];
const menuOf = (row) => row.querySelector("select");
const foundCast = () => [...found.children].map((row) => [row.dataset.name, menuOf(row).value]);

/** A speaker keeps the voice that was chosen for that name. */
export function showSpeakers(speakers) {
  const chosen = new Map(foundCast());
  write(element("cast-summary"), inLine("Speakers", speakers.length && `${speakers.length} found`));
  element("cast-note").hidden = element("cast-all").hidden = !speakers.length;
  fillRows(found, "found-speaker-row", speakers, (row, { name, speeches }) => {
    row.dataset.name = name;
    write(row.querySelector(".name"), name);
    write(row.querySelector(".note"), count(speeches, "speech", "speeches"));
    menuOf(row).setAttribute("aria-label", `Voice of ${name}`);
    fillMenu(menuOf(row), orNarrator());
    menuOf(row).value = chosen.get(name) ?? "";
  });
}

export function clearCast() {
  found.replaceChildren();
  typed.replaceChildren();
  dialogueVoice.value = "";
}

/** A row without a name is passed over. */
export function castOptions() {
  const nameIn = (row) => row.querySelector("input").value.trim().replace(/:$/, "");
  const all = [...foundCast(), ...[...typed.children].map((row) => [nameIn(row), menuOf(row).value])];
  const cast = all.filter(([name, voice]) => name && voice);
  return { dialogue_voice: dialogueVoice.value, ...(cast.length && { cast: Object.fromEntries(cast) }) };
}

/** Those without a voice get the ones of the narrator's language that are used least. */
function castAll() {
  const narrator = voiceNamed(element("narrator").value);
  const fitting = status.voices.filter(({ language }) => baseLanguage(language) === baseLanguage(narrator.language));
  const offered = fitting.length > 1 ? fitting.filter((voice) => voice !== narrator) : fitting;
  const menus = [...found.children].map(menuOf);
  const uses = ({ voice_id: name }) => menus.filter((menu) => menu.value === name).length;
  const leastUsed = () => offered.reduce((best, each) => (uses(each) < uses(best) ? each : best));
  for (const menu of menus) menu.value ||= leastUsed().voice_id;
  found.dispatchEvent(new Event("change", { bubbles: true }));
}

function addSpeaker() {
  const row = fromTemplate("speaker-row");
  fillMenu(menuOf(row), voiceMenu());
  typed.append(row);
  row.querySelector("input").focus();
}

onPress(element("cast-all"), castAll);
onPress(element("add-speaker"), addSpeaker);
onStatus(() => [dialogueVoice, ...[...found.children].map(menuOf)].forEach((menu) => fillMenu(menu, orNarrator())));
