// Building elements. Strings become text nodes, so no name or metadata is ever read as markup.

export const $ = (id) => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export const count = (n, one, many = `${one}s`) => `${n.toLocaleString()} ${n === 1 ? one : many}`;
export const dateAndTime = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
export const clock = (seconds) =>
  new Date(seconds * 1000).toISOString().slice(seconds < 3600 ? 14 : 11, 19);

let toastTimer;
export function toast(message) {
  $("toast").textContent = message;
  $("toast").togglePopover(false); // to come out above a dialog that opened since
  $("toast").togglePopover(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $("toast").togglePopover(false), 8000);
}

/** Show a dialog, and give the value of the button that closed it. */
export function ask(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

export function place(element, [x1, y1, x2, y2], { width, height }) {
  Object.assign(element.style, {
    left: `${100 * x1 / width}%`,
    top: `${100 * y1 / height}%`,
    width: `${100 * (x2 - x1) / width}%`,
    height: `${100 * (y2 - y1) / height}%`,
  });
  return element;
}

/** A picture with a button over each person. Small boxes lie on top, so that all can be clicked. */
export function frame(image, scene, choose, { marked, tabIndex = 0 } = {}) {
  const people = scene.persons.toSorted((a, b) => a.box[0] - b.box[0]);
  const boxes = people.map((person, number) => {
    const box = el("button", {
      className: marked !== undefined && person.id === marked ? "box marked" : "box",
      ariaLabel: `Search for person ${number + 1} from the left`,
      tabIndex,
      onclick: () => choose(person),
    });
    box.style.zIndex = Math.round(scene.height - person.box[3] + person.box[1]);
    return place(box, person.box, scene);
  });
  const element = el("div", { className: "frame" }, image, ...boxes);
  element.style.setProperty("--aspect", scene.width / scene.height);
  element.style.isolation = "isolate";
  return element;
}
