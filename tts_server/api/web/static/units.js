// Numbers as people read them.

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const date = (unixTime) => new Date(1000 * unixTime).toLocaleDateString("en", { dateStyle: "medium" });

export function duration(milliseconds) {
  const seconds = Math.max(1, Math.round(milliseconds / 1000));
  if (seconds < 60) return `${seconds} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** Those of `facts` that are known, on one line. */
export const inLine = (...facts) => facts.filter(Boolean).join(" · ");
