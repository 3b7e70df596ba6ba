// The server as the page sees it. Every URL is relative, so that a proxy's prefix or a signed
// link's carries over.

/**
 * @typedef {{index: number, name: string | null, colour: string | null}} Channel
 * @typedef {{width: number, height: number, downsample: number, codec: string}} Level
 * @typedef {{id: string, url: string}} Entry
 * @typedef {{images: Entry[], next: string | null}} Listing
 *
 * @typedef {object} Metadata
 * @property {string} id
 * @property {string} format
 * @property {string} version
 * @property {number} width
 * @property {number} height
 * @property {number} bands
 * @property {boolean} alpha
 * @property {string} sample_type
 * @property {Level[]} levels
 * @property {number | null} mpp_x
 * @property {number | null} mpp_y
 * @property {number | null} magnification
 * @property {Channel[]} channels
 * @property {number} planes
 * @property {number} default_plane
 * @property {number | string | null} nodata
 * @property {{bidx: number[], rescale: number[][]} | null} display
 * @property {string[]} colormaps
 * @property {{stored: string, reason: string, profile: string | null, converted: boolean}} colour
 * @property {string | null} crs
 * @property {number[] | null} bounds
 * @property {{min_zoom: number, max_zoom: number} | null} map
 * @property {string | null} map_problem
 * @property {{name: string}[]} associated
 * @property {string | null} description
 * @property {Record<string, string>} properties
 * @property {{tile_size: number}} deep_zoom
 *
 * @typedef {Metadata & {path: string}} Image `path` is the id as URLs spell it
 */

const MOST_TRIES = 5;

let unfinished = 0;

export const isSignedLink = /\/signed\/[^/]+\/$/.test(location.pathname);

export class Refusal extends Error {
  /** @param {number} status 0 where no answer came @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export function causeOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {string} url @param {RequestInit} options */
async function send(url, options) {
  try {
    return await fetch(url, options);
  } catch {
    options.signal?.throwIfAborted();
    throw new Refusal(0, "the server cannot be reached");
  }
}

/** Gets a URL, waiting as asked while the server is busy.
 * @param {string} url @param {RequestInit} options */
export async function get(url, options = {}) {
  for (let tries = 1; ; tries++) {
    const response = await send(url, options);
    if (response.ok) {
      return response;
    }
    const body = await response.json().catch(() => null);
    if (response.status !== 503 || tries === MOST_TRIES) {
      throw new Refusal(response.status, body?.message ?? `the server answered ${response.status}`);
    }
    // The random part keeps a view's tiles from all coming back at once.
    const seconds = (Number(response.headers.get("Retry-After")) || 1) * (1 + Math.random());
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
  }
}

/** @param {string} url @param {RequestInit} options */
export async function getJson(url, options = {}) {
  return (await get(url, options)).json();
}

/** Marks the page as busy until the work is done. @template T @param {Promise<T>} work */
export function busyWith(work) {
  document.body.classList.toggle("busy", ++unfinished > 0);
  return work.finally(() => document.body.classList.toggle("busy", --unfinished > 0));
}

/** @param {string} url @param {AbortSignal} signal */
export async function getPicture(url, signal) {
  return createImageBitmap(await (await busyWith(get(url, { signal }))).blob());
}

/** @param {string} path @param {AbortSignal} signal @returns {Promise<Image>} */
export async function getImage(path, signal) {
  return { ...await busyWith(getJson(`images/${path}`, { signal })), path };
}

/** An entry's id as URLs spell it. The id itself cannot hold a name that is not UTF-8.
 * @param {Entry} entry */
export function pathOf(entry) {
  return entry.url.split("/").slice(-entry.id.split("/").length).join("/");
}

/** @param {Iterable<string[]>} parameters @returns {string} empty, or from "?" on */
export function queryOf(parameters) {
  const query = Array.from(parameters, ([name, value]) =>
    `${name}=${encodeURIComponent(value).replaceAll("%2C", ",")}`).join("&");
  return query && `?${query}`;
}

/** A query that names the image's version, which lets the browser keep the answer.
 * @param {Image} image @param {Iterable<string[]>} parameters */
export function versioned(image, parameters = []) {
  return queryOf([...parameters, ["version", image.version]]);
}
