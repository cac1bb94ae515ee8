// The service's API. The key stays in this tab, and travels in a header, for pictures too.

import { $, ask, el } from "./dom.js";

let signingIn;

async function signIn() {
  const form = $("sign-in").querySelector("form");
  $("sign-in-note").textContent = sessionStorage.apiKey
    ? "That key was not accepted."
    : "Whoever runs this server has the key.";
  do await ask($("sign-in")); while (!form.checkValidity());
  sessionStorage.apiKey = form.elements.key.value.trim();
  form.reset();
  signingIn = undefined;
}

export async function call(path, options = {}) {
  const key = sessionStorage.apiKey;
  const headers = { ...options.headers, ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { ...options, headers });
  if (response.status === 401) {
    if (key === sessionStorage.apiKey) await (signingIn ??= signIn());
    return call(path, options);
  }
  if (response.status === 429) {
    await new Promise((resolve) => setTimeout(resolve, 1000));
    return call(path, options);
  }
  $("sign-out").hidden = !key;
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail ?? `The server answered ${response.status} ${response.statusText}.`);
}

export const json = async (path, options) => (await call(path, options)).json();

export function post(path, fields, signal) {
  const body = new FormData();
  for (const [name, values] of Object.entries(fields)) {
    for (const value of [values].flat()) if (value !== "") body.append(name, value);
  }
  return json(path, { method: "POST", body, signal });
}

export function picture(path, alt, signal) {
  const image = el("img", { draggable: false });
  image.onload = () => URL.revokeObjectURL(image.src);
  call(path, { signal })
    .then((response) => response.blob())
    .then((blob) => Object.assign(image, { src: URL.createObjectURL(blob), alt }))
    .catch(() => { image.alt = "Not available"; });
  return image;
}

let view = new AbortController();

/** Drop the last view's pending requests, so that they do not hold up the next. */
export function newView() {
  view.abort();
  view = new AbortController();
  return view.signal;
}
