/** Making elements and telling the user. Text only ever becomes text nodes, so the data cannot become markup. */

import { isAborted } from "./api.js";

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} classes @param {Child[]} children
 */
export function make(tag, classes = "", ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => child || []));
}

/** As `fill`, but the focus goes to the new element with the same `data-key`. @type {typeof fill} */
export function refill(element, ...children) {
  const focused = document.activeElement;
  const key = focused instanceof HTMLElement && element.contains(focused) && focused.dataset.key;
  fill(element, ...children);
  if (!key) return;
  for (const button of element.querySelectorAll("button")) {
    if (button.dataset.key === key) button.focus({ preventScroll: true });
  }
}

/** @param {string} classes @param {(event: MouseEvent) => unknown} action @param {Child[]} children */
export function button(classes, action, ...children) {
  const element = make("button", classes, ...children);
  element.type = "button";
  element.onclick = (event) => {
    event.stopPropagation();
    action(event);
  };
  return element;
}

/** @template {HTMLElement} T @param {T} element @param {string} title */
export function titled(element, title) {
  element.title = title;
  return element;
}

/** @template {HTMLElement} T @param {T} element @param {Record<string, string | number>} styles */
export function styled(element, styles) {
  for (const [name, value] of Object.entries(styles)) element.style.setProperty(name, String(value));
  return element;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
export const inputById = (id) => /** @type {HTMLInputElement} */ (byId(id));
/** @param {string} id */
export const dialogById = (id) => /** @type {HTMLDialogElement} */ (byId(id));

/** @param {number} value */
export const number = (value) => value.toLocaleString("en-US");
/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

let timer = 0;

/** A short message, which stays until it is dismissed if it is bad news. @param {Child[]} children */
export function toast(children, isBad = false) {
  const element = byId("toast");
  const hide = () => element.hidePopover();
  hide();
  // Only what lies inside an open record can be clicked.
  (document.querySelector("#record[open]") ?? document.body).append(element);
  fill(element, ...children, isBad && button("link", hide, "Dismiss"));
  element.classList.toggle("bad", isBad);
  element.showPopover();
  clearTimeout(timer);
  if (!isBad) timer = setTimeout(hide, 5000);
}

/** @param {unknown} error */
export function complain(error) {
  if (!isAborted(error)) toast([messageOf(error).replace(/^./, (first) => first.toUpperCase())], true);
}
