// What this browser keeps between visits. Where it may keep nothing, that lasts until the page is left.

const unsaved = new Map();

// Several servers may lie under one origin, behind a proxy.
const slotOf = (name) => `tts-server:${location.pathname}:${name}`;

export function recall(name, fallback) {
  try {
    return unsaved.get(name) ?? JSON.parse(localStorage.getItem(slotOf(name))) ?? fallback;
  } catch {
    return fallback;
  }
}

export function remember(name, value) {
  try {
    localStorage.setItem(slotOf(name), JSON.stringify(value));
    unsaved.delete(name);
  } catch {
    unsaved.set(name, value);
  }
}
