// A sentence's text is Markdown, in which a book's own signs are escaped. People see and edit it as the book has it.

// A bracket is escaped as code, since a backslash does not keep [laughs] from being obeyed.
const ESCAPE = /\\([!-/:-@[-`{-~])|`(\[)`/g;
const PAUSE_OR_SIGN = /\[pause\b[^\]]*\]|[^\w\s]|_/gi;

export const unescaped = (text) => text.replace(ESCAPE, "$1$2");

/** The `shown` form of a text, and `restore`, which escapes an edit of that in the same way. */
export function editable(text) {
  const escapes = new Map([...text.matchAll(ESCAPE)].map(([escape]) => [unescaped(escape), escape]));
  const restore = (edit) => edit.replace(PAUSE_OR_SIGN, (found) => escapes.get(found) ?? found);
  // Where one sign is both text and markup, only the escapes tell which is which.
  return restore(unescaped(text)) === text ? { shown: unescaped(text), restore } : { shown: text, restore: String };
}
