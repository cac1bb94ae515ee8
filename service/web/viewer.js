// One scene, large, and what can be erased from it.

import { call, json, picture } from "./api.js";
import { $, ask, count, dateAndTime, frame } from "./dom.js";

export function facts(scene) {
  const time = scene.captured_at && dateAndTime(scene.captured_at);
  return [scene.camera, time, count(scene.persons.length, "person", "people")].filter(Boolean).join(" · ");
}

export function searchFor(person) {
  $("viewer").close();
  dispatchEvent(new CustomEvent("person-chosen", { detail: { id: person.id } }));
}

function offer(button, shown, question, path) {
  button.hidden = !shown;
  button.onclick = async () => {
    $("sure-text").textContent = question;
    if (await ask($("sure")) !== "yes") return;
    await call(path, { method: "DELETE" });
    $("viewer").close();
    dispatchEvent(new Event("erased"));
  };
}

export async function openScene(id, marked) {
  const scene = await json(`gallery/${id}`);
  const metadata = Object.entries(scene.metadata).map(([key, value]) => `${key}: ${value}`);
  $("viewer-title").textContent = scene.name;
  $("viewer-facts").textContent = [scene.collection, facts(scene), ...metadata].join(" · ");
  const image = picture(`gallery/${id}/image?size=1920`, scene.name);
  $("viewer-stage").replaceChildren(frame(image, scene, searchFor, { marked }));
  offer($("erase-person"), marked, "Erase the marked person from every frame of this appearance, and paint them out?",
    `persons/${marked}?appearance=true`);
  offer($("erase-scene"), true, `Delete ${scene.name} and everybody in it?`, `gallery/${id}`);
  offer($("erase-video"), scene.video_id, "Delete every scene of this video?", `videos/${scene.video_id}`);
  $("viewer").showModal();
}
