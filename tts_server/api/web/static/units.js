// Numbers, times and language codes as people read them.

const LANGUAGE_NAMES = new Intl.DisplayNames("en", { type: "language" });

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun, plural = `${noun}s`) => `${number(value)} ${value === 1 ? noun : plural}`;
export const date = (unixTime) => new Date(1000 * unixTime).toLocaleDateString("en", { dateStyle: "medium" });

export function moment(unixTime, { withSeconds = false } = {}) {
  const timeStyle = withSeconds ? "medium" : "short";
  return new Date(1000 * unixTime).toLocaleString("en", { dateStyle: "medium", timeStyle });
}

/** A place in a recording, as a player shows it: 4:05 or 1:04:05. */
export function clock(milliseconds) {
  const seconds = Math.floor(milliseconds / 1000);
  const parts = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60].slice(seconds < 3600 ? 1 : 0);
  return parts.map((part, place) => `${part}`.padStart(place ? 2 : 1, "0")).join(":");
}

export function duration(milliseconds) {
  const seconds = Math.max(1, Math.round(milliseconds / 1000));
  if (seconds < 60) return `${seconds} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function languageName(code) {
  try {
    return LANGUAGE_NAMES.of(code.replaceAll("_", "-"));
  } catch {
    return code || "Other"; // Another speech server may name a language in any way.
  }
}

/** Those of `facts` that are known, on one line. */
export const inLine = (...facts) => facts.filter(Boolean).join(" · ");
