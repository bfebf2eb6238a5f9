/** A picture with its boxes and keypoints, on a tile or large. */

/** @import {Box, Item, Mark, Parameters} from "./api.js" */
import { ask, urlOf } from "./api.js";
import { clamp, make, messageOf, styled } from "./dom.js";
import { isShown } from "./state.js";

const SIDES = [128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 4096, 8192];

/** There are only a few sizes of picture, so that the browser's cache serves a slight zoom. @param {number} side */
export const pixelsFor = (side) => SIDES.find((pixels) => pixels >= side * devicePixelRatio) ?? 8192;

/** @param {Item} item @param {number} side In CSS pixels. */
export function pictureUrl(item, side) {
  /** @type {Parameters} */
  const wanted = { row: item.row, object: item.box, side: pixelsFor(side) };
  return urlOf("picture", { ...wanted, masks: item.has_masks && isShown("masks") });
}

/** @param {Mark} mark */
export const describeMark = (mark) => (mark.class === null ? "left out" : `→ ${mark.class}`);

/** It fills its parent as far as its shape allows. If there is no picture, it says why. */
export class Figure {
  element = make("figure");
  image = make("img");
  #overlay = make("div", "overlay");
  #problem = make("p", "problem");

  constructor() {
    const { element, image } = this;
    element.append(image, this.#overlay, this.#problem);
    image.draggable = false;
    image.onload = () => {
      styled(element, { "--aspect": image.naturalWidth / image.naturalHeight }).className = "loaded";
    };
    image.onerror = () => {
      const url = image.getAttribute("src");
      if (url) ask(url).catch((error) => url === image.getAttribute("src") && this.#fail(messageOf(error)));
    };
  }

  /** @param {string} url */
  load(url) {
    if (url !== this.image.getAttribute("src")) this.image.src = url;
  }

  /** @param {Item} item @param {number} side */
  show(item, side) {
    const [left, top, right, bottom] = item.crop;
    const [width, height] = item.size ?? [4, 3];
    const aspect = ((right - left) * width) / ((bottom - top) * height);
    if (!this.image.naturalWidth) styled(this.element, { "--aspect": aspect });
    this.image.alt = item.address;
    if (item.damage) this.#fail(item.damage, "Damaged record");
    else this.load(pictureUrl(item, side));
    // A crowded tile has room to name only the largest box of a few classes.
    const largest = item.boxes.toSorted((one, other) => areaOf(other) - areaOf(one));
    const named = largest.filter((box) => box === largest.find((other) => other.class === box.class)).slice(0, 4);
    const isMinor = (/** @type {Box} */ box) => largest.length > 4 && !(named.includes(box) && areaOf(box) > 0.01);
    this.#overlay.replaceChildren(...item.boxes.flatMap((box) => draw(box, item.crop, isMinor(box))));
  }

  /** Drops the request for a picture that is no longer wanted. */
  abandon() {
    this.image.removeAttribute("src");
  }

  /** @param {string} cause */
  #fail(cause, title = "No picture") {
    this.element.className = "failed";
    this.#problem.replaceChildren(make("b", "", title), cause);
  }
}

/** In pixels, or as fractions if the size of the image is unknown. @param {Box} box @param {number[] | null} size */
export function sidesOf({ corners }, size) {
  return [0, 1].map((axis) => ((corners[axis + 2] ?? NaN) - (corners[axis] ?? NaN)) * (size?.[axis] ?? 1));
}

/** @param {Box} box */
const areaOf = (box) => Math.abs(sidesOf(box, null).reduce((width, height) => width * height)) || 0;

/**
 * A box off the picture is pulled to its edge, so that it can be seen.
 * @param {Box} box @param {number[]} crop @param {boolean} minor
 */
function draw(box, crop, minor) {
  /** @param {number} value @param {number} axis */
  const place = (value, axis) => 100 * clamp((value - crop[axis]) / (crop[axis + 2] - crop[axis]), 0, 1);
  const points = box.points.map(([x, y]) =>
    styled(make("i", "point"), { left: `${place(x, 0)}%`, top: `${place(y, 1)}%`, "--color": box.color }),
  );
  if (box.corners.includes(null)) return points;
  const [x0, y0, x1, y1] = box.corners.map((value, index) => place(value ?? 0, index % 2));
  const [left, top, width, height] = [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];
  const label = make("span", "", box.mark ? `${box.class} ${describeMark(box.mark)}` : box.class);
  const element = make("div", "box", label);
  const states = { faulty: box.is_faulty, crowd: box.is_crowd, gone: box.mark?.class === null, marked: !!box.mark };
  const places = { "at-top": top < 8, "at-right": left > 75, minor };
  for (const [name, holds] of Object.entries({ ...states, ...places })) element.classList.toggle(name, holds);
  element.dataset.box = String(box.number);
  const area = { left: `${left}%`, top: `${top}%`, width: `${width}%`, height: `${height}%` };
  // Smaller boxes lie on top, so that each can be pointed at.
  styled(element, { ...area, "--class": box.color, "z-index": 10001 - Math.round(width * height) });
  return [element, ...points];
}
