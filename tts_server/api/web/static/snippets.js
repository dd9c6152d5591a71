// The form's request as a curl command and as a Python program. Neither holds the key itself.

import { element, onPress, write } from "./dom.js";
import { currentKey } from "./key.js";
import { currentFormat, currentRequest, onFormChange } from "./speak-form.js";
import { onStatus } from "./status.js";

const panel = element("code");
const forShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;
// JSON's strings and numbers are Python's too.
const forPython = JSON.stringify;

function asCurl(url, body, hasKey) {
  return [
    `curl --fail ${forShell(url)} -o speech.${body.format}`,
    ...(hasKey ? ['-H "Authorization: Bearer $KEY"'] : []),
    `-d ${forShell(JSON.stringify(body))}`,
  ].join(" \\\n  ");
}

function asPython(url, body, hasKey) {
  return [
    "import json",
    ...(hasKey ? ["import os"] : []),
    "from pathlib import Path",
    "from urllib.request import Request, urlopen",
    "",
    "body = {",
    ...Object.entries(body).map(([name, value]) => `    "${name}": ${forPython(value)},`),
    "}",
    `request = Request(${forPython(url)}, json.dumps(body).encode())`,
    ...(hasKey ? ['request.add_header("Authorization", "Bearer " + os.environ["KEY"])'] : []),
    "with urlopen(request) as reply:",
    `    Path("speech.${body.format}").write_bytes(reply.read())`,
  ].join("\n");
}

function refresh() {
  if (!panel.open) return;
  const url = new URL("v1/synthesize", document.baseURI).href;
  const request = [url, { ...currentRequest(), format: currentFormat() }, Boolean(currentKey())];
  write(element("curl"), asCurl(...request));
  write(element("python"), asPython(...request));
}

async function copy(snippet) {
  getSelection().selectAllChildren(snippet);
  // Only a secure page has the clipboard, and a server on the local network is seldom one.
  const isCopied = await navigator.clipboard?.writeText(snippet.textContent).then(() => true, () => false);
  write(element("copy-note"), isCopied ? "Copied." : "It is selected. Copy it with Ctrl or ⌘ + C.");
}

panel.ontoggle = refresh;
onStatus(refresh);
onFormChange(() => {
  write(element("copy-note"), "");
  refresh();
});
for (const name of ["curl", "python"]) onPress(element(`copy-${name}`), () => copy(element(name)));
