// Shows the view that the address names: #speak, #books or #books/ID.

import * as bookView from "./book-view.js";
import * as booksView from "./books-view.js";
import { element, write } from "./dom.js";
import * as speakView from "./speak-view.js";
import { onStatus, status, statusPoll } from "./status.js";
import { describeStage } from "./wording.js";

const VIEWS = { "speak-view": speakView, "books-view": booksView, "book-view": bookView };
let shown = null;

function showView() {
  const [inBooks, id] = location.hash.match(/^#books(?:\/(\w+))?/) ?? [];
  const name = id ? "book-view" : inBooks ? "books-view" : "speak-view";
  shown?.leave();
  for (const each of Object.keys(VIEWS)) element(each).hidden = each !== name;
  element("to-speak").setAttribute("aria-current", inBooks ? "false" : "page");
  element("to-books").setAttribute("aria-current", inBooks ? "page" : "false");
  document.title = `${inBooks ? "Books" : "Speak"} · tts-server`;
  shown = VIEWS[name];
  shown.enter(id);
}

onStatus(() => {
  write(element("stage"), describeStage(status));
  element("stage").classList.toggle("ready", status.isReady);
});

document.onkeydown = (event) => {
  if (!(document.querySelector("dialog[open]") || event.isComposing || event.repeat)) shown.onKey?.(event);
};
window.onhashchange = showView;

showView();
statusPoll.start();
