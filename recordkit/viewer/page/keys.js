/** Keys and clicks take effect one after another, each in the view that the one before has led to, however fast. */

import { byId, complain } from "./dom.js";

/** @typedef {Partial<Record<string, () => unknown>>} Actions By the name of the key. */

/** The keys that wait for their turn. @type {KeyboardEvent[]} */
const typed = [];
let queue = Promise.resolve();
let waiting = 0;

// Among the tasks that wait there may be a mark.
addEventListener("beforeunload", (event) => waiting > 0 && event.preventDefault());

/** @param {() => unknown} task */
export function inTurn(task) {
  waiting++;
  queue = queue
    .then(task)
    .catch(complain)
    .then(() => void waiting--);
}

/** The keys that were pressed for a text field before it had appeared. They must not act as commands. */
export function takeTyped() {
  const end = typed.findIndex(({ key }) => key === "Enter");
  const keys = typed.splice(0, end < 0 ? typed.length : end + 1).map(({ key }) => key);
  return { text: keys.filter((key) => key.length === 1).join(""), isEntered: end >= 0 };
}

/** @param {{atOnce: () => Actions, inTurn: (shift: boolean) => Actions}} actions */
export function listenToKeys(actions) {
  const takeNext = () => {
    const event = typed.shift();
    return event && actions.inTurn(event.shiftKey)[nameOf(event)]?.();
  };
  addEventListener("keydown", (event) => {
    const [{ target, key }, name] = [event, nameOf(event)];
    if (event.altKey || !(target instanceof Element) || document.querySelector("dialog.small[open]")) return;
    const home = byId(document.querySelector("#record[open]") ? "stage-area" : "grid");
    if (target.matches("input, select") && key !== "Escape") return;
    if (target.matches("button") && (key === "Enter" || key === " ")) return;
    const awaitsText = typed.some((earlier) => nameOf(earlier) === "c");
    const atOnce = !awaitsText && actions.atOnce()[name];
    const mayActLater = waiting > 0 && (name.length === 1 || key === "Enter");
    if (!(atOnce || mayActLater || actions.inTurn(event.shiftKey)[name])) return;
    event.preventDefault();
    if (key.startsWith("Arrow") || key === "Escape") home.focus();
    if (atOnce) atOnce();
    else if (!(event.repeat && waiting > 0)) {
      typed.push(event);
      inTurn(takeNext);
    }
  });
}

/** @param {KeyboardEvent} event */
function nameOf({ key, ctrlKey, metaKey }) {
  return (ctrlKey || metaKey ? "Control+" : "") + (key.length === 1 ? key.toLowerCase() : key);
}
