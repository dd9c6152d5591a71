// Small helpers for the document. Text gets into it only as text.

const entriesOf = new WeakMap();

export const element = (id) => document.getElementById(id);

/** A screen reader announces every write to a live region, so nothing is written twice. */
export function write(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** Unlike `disabled`, this does not take the keyboard's focus away. */
export function enable(button, enabled) {
  button.setAttribute("aria-disabled", !enabled);
}

export const isEnabled = (button) => button.getAttribute("aria-disabled") !== "true";

/** `action` runs only while the button is enabled. A double click is one press, unless the button `repeats`. */
export function onPress(button, action, { repeats = false } = {}) {
  button.onclick = ({ detail: clicks }) => {
    if (isEnabled(button) && (repeats || clicks < 2)) action();
  };
}

export function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** Keep a button from being pressed again until `work` is over. */
export async function whileBusy(button, work) {
  enable(button, false);
  try {
    return await work();
  } finally {
    enable(button, true);
  }
}

export function create(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

export function fromTemplate(id) {
  return element(id).content.firstElementChild.cloneNode(true);
}

/** Give a list a row for each item. Rows are used again, so that the focus outlasts an update. */
export function fillRows(list, templateId, items, fill) {
  while (list.children.length > items.length) list.lastElementChild.remove();
  while (list.children.length < items.length) list.append(fromTemplate(templateId));
  const rows = [...list.children];
  items.forEach((item, place) => fill(rows[place], item, place));
}

/** Set a menu's [value, label, group] entries, and keep its choice if that is among them. `group` may be left out. */
export function fillMenu(select, entries, wanted = select.value) {
  if (entriesOf.get(select) === JSON.stringify(entries)) return;
  entriesOf.set(select, JSON.stringify(entries));
  select.replaceChildren();
  for (const [value, label, group] of entries) {
    if (group && select.lastChild?.label !== group) select.append(create("optgroup", { label: group }));
    (group ? select.lastChild : select).append(new Option(label, value, false, value === wanted));
  }
}
