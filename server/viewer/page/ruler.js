// Measuring a distance on a slide by dragging.

import { element, fill, shape, tool } from "./dom.js";
import { recall, remember } from "./route.js";
import { micrometres, pixels } from "./units.js";

/**
 * @import {Image} from "./api.js"
 * @import {Shortcut, Stage} from "./image.js"
 */

/** @param {Image} image @param {OpenSeadragon.Point[]} ends in the image's pixels */
function distance({ mpp_x, mpp_y }, [from, to]) {
  const { x, y } = to.minus(from);
  return mpp_x && mpp_y ? micrometres(Math.hypot(x * mpp_x, y * mpp_y)) : pixels(Math.hypot(x, y));
}

/** @param {OpenSeadragon.Viewer} viewer @param {Stage} stage */
function addDrawing({ viewport }, { image, area }) {
  const paths = [shape("path"), shape("path")]; // an outline, and the line on it
  const reading = element("output", { ariaLabel: "Distance" });
  const drawing = element("div", { className: "ruler", hidden: true }, shape("svg", ...paths),
    reading);
  area.append(drawing);
  /** @param {OpenSeadragon.Point[]} ends none, or two in the image's pixels */
  return (ends) => {
    drawing.hidden = ends.length === 0;
    if (ends.length) {
      const [a, b] = ends.map((end) => viewport.pixelFromPoint(end.divide(image.width), true));
      const { x, y } = b.minus(a).times(7 / (a.distanceTo(b) || 1)).rotate(90);
      const ticks = [a, b].map((end) => `M${end.x - x} ${end.y - y}l${2 * x} ${2 * y}`).join("");
      paths.forEach((path) => path.setAttribute("d", `M${a.x} ${a.y}L${b.x} ${b.y}${ticks}`));
      reading.style.translate = `${(a.x + b.x) / 2}px ${(a.y + b.y) / 2}px`;
      fill(reading, distance(image, ends));
    }
  };
}

/** @param {OpenSeadragon.Viewer} viewer @param {Stage} stage */
export function addRuler(viewer, stage) {
  const draw = addDrawing(viewer, stage);
  const saved = recall(4, "ruler");
  let ends = saved ? [0, 2].map((at) => new OpenSeadragon.Point(saved[at], saved[at + 1])) : [];
  let start = new OpenSeadragon.Point();
  let isOn = false;
  /** @param {OpenSeadragon.Point} position */
  const inImage = (position) =>
    viewer.viewport.pointFromPixel(position, true).times(stage.image.width);
  const save = () => remember({
    ruler: ends.flatMap(({ x, y }) => [x.toFixed(1), y.toFixed(1)]).join() || null,
  });
  /** @param {boolean} on */
  const turn = (on) => {
    isOn = stage.area.classList.toggle("measuring", on);
    toggle.ariaPressed = String(on);
    if (!on) {
      draw(ends = []);
      save();
    }
  };
  const toggle = tool("ruler", "Ruler", () => turn(!isOn));
  toggle.ariaPressed = "false";

  viewer.addHandler("update-viewport", () => draw(ends));
  viewer.addHandler("canvas-press", ({ position }) => start = inImage(position));
  viewer.addHandler("canvas-drag", (event) => {
    if (isOn) {
      event.preventDefaultAction = true;
      draw(ends = [start, inImage(event.position)]);
    }
  });
  viewer.addHandler("canvas-drag-end", (event) => {
    if (isOn) {
      event.preventDefaultAction = true;
      save();
    }
  });
  /** @type {Shortcut[]} */
  const shortcuts = [
    { keys: ["m"], label: "M", help: "Ruler: drag to measure", run: () => turn(!isOn) },
    { keys: ["Escape"], label: "Esc", help: "Put the ruler away", run: () => turn(false) },
  ];
  return { tool: toggle, shortcuts };
}
