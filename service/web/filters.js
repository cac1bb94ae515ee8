// The filter bar. Times are typed and shown in the browser's time zone.

import { json } from "./api.js";
import { $, el } from "./dom.js";

const form = $("filters");
const { collection, camera, since, until } = form.elements;

export function filters() {
  const time = (input, extra) => input.value && new Date(+new Date(input.value) + extra).toISOString();
  const all = {
    collection: collection.value,
    camera: camera.value,
    since: time(since, 0),
    until: time(until, 999), // the whole of its last second
  };
  const set = Object.entries(all).filter(([, value]) => value);
  form.querySelector("[type=reset]").hidden = !set.length;
  return Object.fromEntries(set);
}

export let sources = [];

export async function loadSources() {
  ({ sources } = await json("sources"));
  for (const select of [collection, camera]) {
    const chosen = select.value;
    const names = new Set([...sources.map((source) => source[select.name]), chosen].filter(Boolean));
    const options = [...names].sort().map((name) => el("option", { value: name }, name));
    select.replaceChildren(el("option", { value: "" }, "All"), ...options);
    select.value = chosen;
  }
}

export function onFilter(changed) {
  form.onchange = changed;
  form.onreset = () => setTimeout(changed);
  form.onsubmit = (event) => event.preventDefault();
}
