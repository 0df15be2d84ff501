// Calls to the service. Addresses are relative, so the page also works under a proxy's prefix.

import { askForKey, currentKey } from "./key.js";

const LINES = "application/x-ndjson";

class ServiceError extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

/** POST `body`, or GET without one. Throws a ServiceError, or the reason of `signal`, whose abort stops the work. */
export async function call(route, body, { signal, onProgress } = {}) {
  for (;;) {
    const key = currentKey();
    const reply = await send(route, body, key, signal, onProgress).catch(() => ({ error: { code: "no_answer" } }));
    signal?.throwIfAborted();
    if (!reply.error) return reply;
    if (reply.error.code !== "unauthenticated") throw new ServiceError(reply.error);
    await askForKey(key);
  }
}

async function send(route, body, key, signal, onProgress) {
  const headers = { Accept: onProgress ? `${LINES}, application/json` : "application/json" };
  // A header cannot hold every character. The service refuses such a key like any other wrong one.
  if (key) headers.Authorization = `Bearer ${key.replace(/[^ -\xff]/g, "?")}`;
  if (body) headers["Content-Type"] = "application/json";
  const response = await fetch(route, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal });
  if (response.headers.get("Content-Type")?.startsWith(LINES)) return lastLine(response, onProgress);
  const reply = await response.json().catch(() => null);
  if (reply && (response.ok || reply.error?.message)) return reply;
  return { error: { code: "unexpected_reply", message: `HTTP ${response.status}` } };
}

async function lastLine(response, onProgress) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  let reply = null;
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines.map((text) => JSON.parse(text))) {
      if ("progress" in line) onProgress(line.progress);
      else reply = line;
    }
  }
  return reply ?? JSON.parse(rest); // Throws if the reply was cut off.
}
