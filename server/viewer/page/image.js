// An image's page: the slide or map, and the panels beside it.

import { getImage } from "./api.js";
import { details } from "./details.js";
import { displayControls, readStyle } from "./display.js";
import { button, element, facts, fill, icon, part, tool } from "./dom.js";
import { links } from "./links.js";
import { showMap } from "./map.js";
import { linkTo, readRoute, refresh } from "./route.js";
import { showSlide } from "./slide.js";
import { nameAndFolder } from "./units.js";

/**
 * @import {Image} from "./api.js"
 * @import {OnFailure} from "./tile.js"
 *
 * @typedef {object} Stage what a slide or map is given
 * @property {Image} image
 * @property {HTMLElement} area
 * @property {AbortSignal} signal aborts when the user leaves
 *
 * @typedef {object} Shortcut
 * @property {string[]} keys values of KeyboardEvent.key
 * @property {string} label
 * @property {string} help
 * @property {(key: string) => void} [run] absent where the library handles the keys
 *
 * @typedef {object} View what a slide or map gives back
 * @property {(style: string[][], onFailure: OnFailure) => void} paint
 * @property {HTMLElement[]} tools
 * @property {Shortcut[]} shortcuts
 */

function failureNotice() {
  const text = element("span");
  const notice = element("div", { className: "notice", role: "alert", hidden: true },
    icon("warning"), text, button("Try again", refresh));
  let current = new Set();
  /** Starts the count again. Tiles still on their way belong to the old one.
   * @returns {OnFailure} */
  const restart = () => {
    const failed = current = new Set();
    notice.hidden = true;
    return (url, cause) => {
      if (failed === current) {
        const tally = failed.add(url).size === 1 ? "A tile" : `${failed.size} tiles`;
        fill(text, element("strong", {}, `${tally} failed: `), cause);
        notice.hidden = false;
      }
    };
  };
  return { notice, restart };
}

/** Panels of which one at a time is open. */
function sidePanels() {
  const aside = element("aside", { hidden: true });
  /** @type {HTMLElement | null} */
  let pressed = null;
  /** @param {HTMLElement | null} opener */
  const press = (opener) => {
    pressed?.setAttribute("aria-pressed", "false");
    opener?.setAttribute("aria-pressed", "true");
    pressed = opener;
    aside.hidden = !opener;
  };
  /** @param {string} name its icon @param {string} title @param {() => Node} content */
  const add = (name, title, content) => {
    const opener = tool(name, title, () => {
      press(pressed === opener ? null : opener);
      fill(aside, element("header", {}, element("h2", {}, title),
        tool("close", "Close", () => press(null))), pressed && content());
    });
    opener.ariaPressed = "false";
    return opener;
  };
  return { aside, add };
}

/** @param {Shortcut[]} shortcuts @param {AbortSignal} signal */
function listenForKeys(shortcuts, signal) {
  addEventListener("keydown", (event) => {
    const typing = event.target instanceof Element && event.target.matches("input, select");
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const run = shortcuts.find(({ keys }) => keys.includes(key))?.run;
    if (run && !typing && !event.ctrlKey && !event.metaKey && !event.altKey) {
      event.preventDefault();
      run(key);
    }
  }, { signal });
}

/** @param {Image} image @param {boolean} onMap */
function gridSwitch(image, onMap) {
  return tool(onMap ? "grid" : "map", onMap ? "Show the stored pixels" : "Show on a map", () => {
    location.hash = linkTo(image.path, [...readStyle(), ...onMap ? [["grid", "pixel"]] : []]);
  });
}

/** @param {string} id */
function showHeading(id) {
  const [name, folder] = nameAndFolder(id);
  document.title = `${name} – Lamella`;
  fill(part("heading"), element("h1", { title: id }, name), element("span", {}, folder));
}

/** @param {string} path @param {AbortSignal} signal */
export async function showImage(path, signal) {
  const image = await getImage(path, signal);
  const onMap = image.map !== null && readRoute().parameters.get("grid") !== "pixel";
  const area = element("div", { className: "stage" });
  const failures = failureNotice();
  const panels = sidePanels();
  showHeading(image.id);
  fill(part("page"), area, panels.aside);

  const view = await (onMap ? showMap : showSlide)({ image, area, signal });
  const paint = () => view.paint(readStyle(), failures.restart());
  const display = displayControls(image, paint);
  const openers = {
    d: panels.add("display", "Display", () => display.panel),
    i: panels.add("details", "Details", () => details(image, signal)),
    l: panels.add("link", "Links", () => links(image)),
    "?": panels.add("keys", "Keyboard", () => facts(shortcuts.map((s) => [s.label, s.help]))),
  };
  /** @type {Shortcut[]} */
  const shortcuts = [...view.shortcuts, ...display.shortcuts,
    ...Object.entries(openers).map(([key, opener]) =>
      ({ keys: [key], label: key.toUpperCase(), help: opener.title, run: () => opener.click() }))];
  listenForKeys(shortcuts, signal);
  fill(part("tools"), ...view.tools, image.map && gridSwitch(image, onMap),
    ...Object.values(openers));
  area.append(failures.notice, display.focus);
  paint();
}
