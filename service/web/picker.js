// Choosing a person in a photo: by a box that was found, one that is drawn, or the whole picture.

import { post } from "./api.js";
import { $, el, frame, place } from "./dom.js";

const SMALLEST_DRAG = 6;

function thumbnail(image, [x1, y1, x2, y2], photo) {
  const scale = image.naturalWidth / photo.width, fit = 256 / Math.max(x2 - x1, y2 - y1);
  const canvas = el("canvas", { width: Math.ceil((x2 - x1) * fit), height: Math.ceil((y2 - y1) * fit) });
  const part = [x1, y1, x2 - x1, y2 - y1].map((value) => value * scale);
  canvas.getContext("2d").drawImage(image, ...part, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL("image/jpeg");
}

function allowDrawing(stage, photo, choose) {
  const drawn = el("div", { className: "box marked" });
  const point = (event) => {
    const { left, top, width, height } = stage.getBoundingClientRect();
    const within = (share) => Math.min(1, Math.max(0, share));
    return [within((event.clientX - left) / width) * photo.width, within((event.clientY - top) / height) * photo.height];
  };
  stage.onpointerdown = (down) => {
    const [x, y] = point(down);
    let box;
    stage.onpointermove = (move) => {
      const dragged = Math.min(Math.abs(move.clientX - down.clientX), Math.abs(move.clientY - down.clientY));
      if (!move.buttons || (!box && dragged < SMALLEST_DRAG)) return;
      stage.setPointerCapture(move.pointerId);
      const [u, v] = point(move);
      box = [Math.min(x, u), Math.min(y, v), Math.max(x, u), Math.max(y, v)];
      stage.append(place(drawn, box, photo));
    };
    stage.onpointerup = () => box && choose(box);
  };
}

export async function pickFrom(file) {
  // The server's preview is upright, and shows formats that a browser cannot.
  const photo = await post("detect", { image: file, preview: true });
  const image = el("img", { src: photo.preview, alt: "Your photo", draggable: false });
  await image.decode();
  const choose = (box) => {
    $("picker").close();
    const detail = { file, box, thumbnail: thumbnail(image, box, photo) };
    dispatchEvent(new CustomEvent("person-chosen", { detail }));
  };
  const stage = frame(image, photo, (person) => choose(person.box));
  allowDrawing(stage, photo, choose);
  $("whole").onclick = () => choose([0, 0, photo.width, photo.height]);
  $("picker-hint").textContent = photo.persons.length
    ? "Click a person, or drag a box around one."
    : "Nobody was found. Drag a box around the person.";
  $("picker-stage").replaceChildren(stage);
  $("picker").showModal();
}
