// When each camera saw the person. Videos without a clock each get an axis of their own.

import { clock, dateAndTime, el } from "./dom.js";
import { sources } from "./filters.js";
import { openScene } from "./viewer.js";

const CONTEXT = 120; // seconds

export const placeOf = (match) =>
  match.camera ?? (match.video_id ? match.scene_name.replace(/ at [\d:.]+$/, "") : match.scene_name);

/** The first and the last moment of a match, in seconds, and how to write one. */
export function span(match) {
  const pass = match.appearance;
  if (match.captured_at) {
    const [first, last] = [pass?.first_at, pass?.last_at].map((time) => new Date(time ?? match.captured_at) / 1000);
    return { first, last, axis: "time", write: (seconds) => dateAndTime(seconds * 1000) };
  }
  if (match.offset === null) return undefined;
  const [first, last] = [pass?.first_offset, pass?.last_offset].map((offset) => offset ?? match.offset);
  return { first, last, axis: match.video_id, write: clock };
}

/** The marks' span, with some of the cameras' footage before and after it. */
function axisOf(marks) {
  const first = Math.min(...marks.map((mark) => mark.first)), last = Math.max(...marks.map((mark) => mark.last));
  if (marks[0].axis !== "time") return [0, last];
  const seen = sources.filter((source) => source.first && marks.some(({ match }) => match.camera === source.camera));
  const ends = seen.flatMap((source) => [source.first, source.last]).map((time) => new Date(time) / 1000);
  return [Math.max(first - CONTEXT, Math.min(first, ...ends)), Math.min(last + CONTEXT, Math.max(last, ...ends))];
}

function lanes(marks) {
  const [first, last] = axisOf(marks);
  const share = (seconds) => 99 * seconds / (last - first || 1), { write } = marks[0];
  const bar = ({ match, ...mark }) => {
    const label = `${placeOf(match)}, ${write(mark.first)}`;
    const button = el("button", { title: label, ariaLabel: label, onclick: () => openScene(match.scene_id, match.person_id) });
    Object.assign(button.style, { left: `${share(mark.first - first)}%`, width: `${share(mark.last - mark.first)}%` });
    return button;
  };
  const cameras = Map.groupBy(marks, ({ match }) => (match.camera || match.video_id ? placeOf(match) : "No camera"));
  return [
    ...[...cameras].flatMap(([name, own]) => [el("span", {}, name), el("div", { className: "lane" }, ...own.map(bar))]),
    el("div", { className: "axis" }, el("small", {}, write(first)), el("small", {}, write(last))),
  ];
}

export function timeline(matches) {
  const marks = matches.map((match) => ({ match, ...span(match) })).filter((mark) => mark.axis);
  marks.sort((a, b) => a.first - b.first);
  return [...Map.groupBy(marks, (mark) => mark.axis).values()].flatMap(lanes);
}
