// The form's request as a curl command and as a Python program. Neither holds the key itself.

import { element, onPress, write } from "./dom.js";
import { needsKey, onKeyGiven } from "./key.js";
import { askJson, post } from "./server.js";
import { currentFormat, currentRequest, onFormChange } from "./speak-form.js";
import { onStatus, status } from "./status.js";

const panel = element("code");
/** Whether the server wants a key. Undefined until it has been asked, and again while it is away. */
let hasKey;

const forShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;
// JSON's strings and numbers are Python's too.
const forPython = JSON.stringify;

function asCurl(url, body) {
  return [
    `curl --fail ${forShell(url)} -o speech.${body.format}`,
    ...(hasKey ? ['-H "Authorization: Bearer ${KEY:?set it to your API key}"'] : []),
    `-d ${forShell(JSON.stringify(body))}`,
  ].join(" \\\n  ");
}

function asPython(url, body) {
  return [
    "import json",
    ...(hasKey ? ["import os", "from getpass import getpass"] : []),
    "from pathlib import Path",
    "from urllib.request import Request, urlopen",
    "",
    "body = {",
    ...Object.entries(body).map(([name, value]) => `    "${name}": ${forPython(value)},`),
    "}",
    `request = Request(${forPython(url)}, json.dumps(body).encode())`,
    ...(hasKey ? ['key = os.environ.get("KEY") or getpass("API key: ")'] : []),
    ...(hasKey ? ['request.add_header("Authorization", f"Bearer {key}")'] : []),
    "with urlopen(request) as reply:",
    `    Path("speech.${body.format}").write_bytes(reply.read())`,
  ].join("\n");
}

function refresh() {
  if (!panel.open) return;
  const url = new URL("v1/synthesize", document.baseURI).href;
  const request = [url, { ...currentRequest(), format: currentFormat() }];
  write(element("curl"), asCurl(...request));
  write(element("python"), asPython(...request));
  element("code-key").hidden = !hasKey;
}

/** The user may not have been asked for a key yet, but an empty request without one shows if it is needed. */
async function askWhetherKey() {
  const failure = await askJson("v1/text", { ...post({}), key: "" }).catch((failure) => failure);
  if (failure.code !== "unreachable") hasKey = needsKey(failure);
  refresh();
}

async function copy(snippet) {
  getSelection().selectAllChildren(snippet);
  // Only a secure page has the clipboard, and a server on the local network is seldom one.
  const isCopied = await navigator.clipboard?.writeText(snippet.textContent).then(() => true, () => false);
  write(element("copy-note"), isCopied ? "Copied." : "It is selected. Copy it with Ctrl or ⌘ + C.");
}

panel.ontoggle = () => panel.open && askWhetherKey();
onKeyGiven(() => {
  hasKey = true;
  refresh();
});
onStatus(() => {
  if (!status.stage) hasKey = undefined;
  else if (panel.open && hasKey === undefined) askWhetherKey();
});
onFormChange(() => {
  write(element("copy-note"), "");
  refresh();
});
for (const name of ["curl", "python"]) onPress(element(`copy-${name}`), () => copy(element(name)));
