/** Making marks and undoing them. A mark shows only once the server has it on the disk. */

/** @import {Id} from "./api.js" */
import { get, latestOnly, postMarks } from "./api.js";
import { button, byId, clamp, complain, dialogById, fill, inputById, make, messageOf, plural, toast } from "./dom.js";
import { inTurn, takeTyped } from "./keys.js";

/** @typedef {{ids: Id[], areGone: boolean, haveClasses: boolean}} Targets What an action applies to. */

const UNDO_KEY = `undo ${location.pathname}`;
let onsaved = async () => {};

/** @param {() => Promise<void>} listener */
export function whenSaved(listener) {
  onsaved = listener;
}

/** @param {string} action One of "leave", "relabel" and "unmark". @param {Targets} targets */
export async function act(action, { ids, areGone, haveClasses }) {
  if (!ids.length) return false;
  const what = plural(ids.length, ids[0][1] === null ? "record" : "object");
  if (action === "unmark" || (action === "leave" && areGone)) return save(ids, "unmark", `Unmarked ${what}`);
  if (action === "leave") return save(ids, "leave out", `Marked ${what} to leave out`);
  if (!haveClasses) {
    toast(["This record has no class of its own. Open it and choose an object, or switch to Objects."]);
    return false;
  }
  const title = await pickClass(ids[0][0], what);
  return title !== null && save(ids, "change class", `Marked ${what} as ${title}`, title);
}

export async function undo() {
  const steps = undoSteps();
  const last = steps.pop();
  if (last === undefined) return toast(["There is nothing to undo."]);
  await post({ undo: last });
  sessionStorage.setItem(UNDO_KEY, JSON.stringify(steps));
  toast(["Undone."]);
  await onsaved();
}

/** They outlast a reload. @returns {number[]} */
function undoSteps() {
  return JSON.parse(sessionStorage.getItem(UNDO_KEY) ?? "[]");
}

/** @param {Id[]} items @param {string} action @param {string} done */
async function save(items, action, done, title = "") {
  const answer = await post({ items, action, class: title });
  sessionStorage.setItem(UNDO_KEY, JSON.stringify([...undoSteps(), answer.undo]));
  toast([`${done}.`, button("link", () => inTurn(undo), "Undo ", make("kbd", "", "Z"))]);
  await onsaved();
  return true;
}

/** @type {typeof postMarks} */
function post(change) {
  return postMarks(change).catch((error) => {
    throw new Error(`Not saved: ${messageOf(error)}`);
  });
}

/** @param {number} row @param {string} what @returns {Promise<string | null>} Null if the user cancels. */
function pickClass(row, what) {
  const [dialog, input, list, signal] = [
    dialogById("picker"),
    inputById("picker-text"),
    byId("picker-list"),
    latestOnly(),
  ];
  /** @type {string[]} */
  let titles = [];
  let chosen = 0;
  let searched = Promise.resolve();

  const draw = () => {
    const options = titles.map((title, index) =>
      Object.assign(
        button("", () => dialog.close(title), title),
        { role: "option", id: `option-${index}`, tabIndex: -1, ariaSelected: String(index === chosen) },
      ),
    );
    fill(list, ...options, !options.length && make("p", "faint", "The data has no class of this name."));
    input.setAttribute("aria-activedescendant", `option-${chosen}`);
    options[chosen]?.scrollIntoView({ block: "nearest" });
  };
  const search = () => {
    searched = get("classes", { row, text: input.value }, signal()).then((found) => {
      [titles, chosen] = [found, 0];
      draw();
    }, complain);
  };
  input.oninput = search;
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step && event.key !== "Enter") return;
    event.preventDefault();
    searched.then(() => {
      if (!step) return titles.length > 0 && dialog.close(titles[chosen]);
      chosen = clamp(chosen + step, 0, titles.length - 1);
      return draw();
    });
  };
  const { text, isEntered } = takeTyped();
  [input.value, dialog.returnValue, byId("picker-title").textContent] = [text, "", `New class for ${what}`];
  fill(list);
  dialog.showModal();
  search();
  if (isEntered) input.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue || null);
  });
}
