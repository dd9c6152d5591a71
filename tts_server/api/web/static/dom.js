// Small helpers for the document. Text gets into it only as text.

export const element = (id) => document.getElementById(id);

/** A screen reader announces every write to a live region, so nothing is written twice. */
export function write(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** Unlike `disabled`, this does not take the keyboard's focus away. */
export function enable(button, enabled) {
  button.setAttribute("aria-disabled", !enabled);
}

/** `action` runs only while the button is enabled. */
export function onPress(button, action) {
  button.onclick = () => button.getAttribute("aria-disabled") === "true" || action();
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
  items.forEach((item, place) => fill(rows[place], item));
}

/** Set a menu's [value, label] pairs, and keep its choice if that is among them. */
export function fillMenu(select, pairs, wanted = select.value) {
  const present = [...select.options].map((option) => [option.value, option.textContent]);
  if (JSON.stringify(present) === JSON.stringify(pairs)) return;
  select.replaceChildren(...pairs.map(([value, label]) => new Option(label, value, false, value === wanted)));
}
