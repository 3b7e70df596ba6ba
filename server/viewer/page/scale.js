// How large a slide is shown: the scale bar and the magnification steps.

import { button, element, fill, tool } from "./dom.js";
import { micrometres, pixels, rounded } from "./units.js";

/**
 * @import {Image} from "./api.js"
 * @import {Shortcut, Stage} from "./image.js"
 */

const LONGEST_BAR = 160;
const OBJECTIVES = [1.25, 2.5, 5, 10, 20, 40, 60];
const PERCENTAGES = [6.25, 12.5, 25, 50];
const LOWER_STEPS = 4;

/** CSS pixels for one of the image's.
 * @param {OpenSeadragon.Viewer} viewer @param {Image} image
 * @param {boolean} now false for where an animation will end */
export function zoomOf({ viewport }, image, now = true) {
  return viewport.getZoom(now) * viewport.getContainerSize().x / image.width;
}

/** The greatest 1, 2 or 5 times a power of ten within `most`. @param {number} most */
function roundLength(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([5, 2].find((factor) => factor * power <= most) ?? 1);
}

/** @param {OpenSeadragon.Viewer} viewer @param {Stage} stage */
export function addScaleBar(viewer, { image, area }) {
  const bar = element("div", { className: "scale-bar" });
  area.append(bar);
  viewer.addHandler("update-viewport", () => {
    const angle = viewer.viewport.getRotation(true) * Math.PI / 180;
    const across = image.mpp_x && image.mpp_y &&
      Math.hypot(image.mpp_x * Math.cos(angle), image.mpp_y * Math.sin(angle));
    const unitsPerPixel = (across || 1) / zoomOf(viewer, image);
    const length = roundLength(LONGEST_BAR * unitsPerPixel);
    bar.style.width = `${length / unitsPerPixel}px`;
    fill(bar, across ? micrometres(length) : pixels(length));
  });
}

/** Full resolution is the scanner's objective, or 100% where the file names none.
 * @param {OpenSeadragon.Viewer} viewer @param {Stage} stage @returns {Shortcut[]} */
export function addMagnifier(viewer, { image, area }) {
  const { viewport } = viewer;
  const full = image.magnification ?? 100;
  /** @param {number} power */
  const label = (power) => rounded(power) + (image.magnification ? "×" : "%");
  /** @param {number} factor */
  const zoomBy = (factor) => viewport.zoomBy(factor).applyConstraints();
  const fit = () => viewport.goHome();
  const lower = (image.magnification ? OBJECTIVES : PERCENTAGES).filter((p) => p < 0.9 * full);
  const steps = [...lower.slice(-LOWER_STEPS), full].map((power) => ({
    power,
    control: button(label(power), () => zoomBy(power / full / zoomOf(viewer, image, false))),
  }));
  const reading = element("output", { ariaLabel: "Magnification", ariaLive: "off" });
  area.append(element("div", { className: "magnifier" },
    tool("minus", "Zoom out", () => zoomBy(0.5)), reading,
    tool("plus", "Zoom in", () => zoomBy(2)), button("Fit", fit),
    ...steps.map((step) => step.control)));
  viewer.addHandler("update-viewport", () => {
    const now = full * zoomOf(viewer, image);
    const least = now * viewport.getMinZoom() / viewport.getZoom(true);
    fill(reading, label(now));
    for (const { power, control } of steps) {
      control.ariaPressed = String(Math.abs(now / power - 1) < 0.01);
      control.disabled = power < least;
    }
  });
  return [
    { keys: ["+", "="], label: "+", help: "Zoom in", run: () => zoomBy(2) },
    { keys: ["-"], label: "−", help: "Zoom out", run: () => zoomBy(0.5) },
    { keys: ["0"], label: "0", help: "Fit the whole image", run: fit },
    {
      keys: steps.map((_, index) => String(index + 1)),
      label: `1 to ${steps.length}`,
      help: steps.map(({ power }) => label(power)).join(", "),
      run: (key) => steps[Number(key) - 1].control.click(),
    },
  ];
}
