/** One cell of the grid: a picture with its caption, or a row of the table. */

/** @import {Id, Item} from "./api.js" */
import { button, fill, make, titled } from "./dom.js";
import { describeMark, Figure, sidesOf } from "./figure.js";

/** @param {Item} item @returns {Id} */
export const idOf = (item) => [item.row, item.box];

/** The mark of the item itself, and not that of the record that an object is in. @param {Item} item */
export const ownMark = (item) => (item.box === null ? item.mark : item.boxes[0].mark);

/** The end of a name or an address tells most, so its start is cut off. @param {string} text */
function ending(text) {
  const short = text.replace(/^.*[/\\]/, "").replace(/-of-\d+[^#]*#/, "#");
  return make("span", "ending", make("bdi", "", short));
}

export class Tile {
  element = make("div", "tile");
  /** @type {Item | undefined} */
  item;
  #figure = new Figure();
  #frame = make("div", "frame", this.#figure.element);

  /** @param {(action: string, event: MouseEvent) => void} act What a click on it or its buttons does. */
  constructor(act) {
    this.element.role = "option";
    this.element.onclick = (event) => act("click", event);
    /** @param {string} action @param {string} title @param {string} text */
    const tool = (action, title, text) => {
      const element = titled(
        button(`tool ${action}`, (event) => act(action, event), text),
        title,
      );
      return Object.assign(element, { tabIndex: -1, ariaLabel: title });
    };
    this.tools = [
      tool("select", "Select (Space); with Shift, a range", "✓"),
      tool("relabel", "Change class (C)", "class"),
      tool("leave", "Leave out, or keep again (X)", "✕"),
    ];
  }

  /** @param {Item} item @param {number} side @param {string[] | null} columns */
  show(item, side, columns) {
    if (this.item && this.item.address !== item.address) {
      this.abandon();
      this.#figure = new Figure();
      fill(this.#frame, this.#figure.element);
    }
    this.item = item;
    const own = ownMark(item);
    const mark = item.mark?.class === null ? item.mark : own;
    const badges = make(
      "span",
      "badges",
      mark && make("b", "mark", mark === own ? describeMark(mark) : "record left out"),
      item.rules.length > 0 &&
        titled(
          make("b", item.has_errors ? "rule" : "rule mild", make("span", "", item.rules.join(", "))),
          item.rules.join(", "),
        ),
    );
    const title = item.box === null ? item.pair || item.class : item.boxes[0].class;
    this.element.classList.toggle("gone", mark?.class === null);
    this.element.classList.toggle("classless", item.box === null && !item.class);
    if (columns) {
      const first = titled(make("span", "", ending(item.address), badges), item.address);
      const cells = columns.map((key) => titled(make("span", "", item.fields?.[key]), item.fields?.[key] ?? ""));
      const problem = item.damage || (item.fields?.problem && !columns.includes("problem") && item.fields.problem);
      fill(this.element, first, ...(problem ? [make("span", "problem", problem)] : cells));
      first.append(...this.tools);
      return;
    }
    this.#figure.show(item, side);
    const sides = item.box !== null && item.size && sidesOf(item.boxes[0], item.size).map(Math.round).join("×");
    const words = sides || (item.name.includes(" ") && item.name);
    const name = !item.pair && (words ? make("span", "", words) : ending(item.name || item.address));
    const caption = make("p", "caption", title && make("b", "", title), name);
    fill(this.element, this.#frame, badges, titled(caption, `${item.address}\n${item.name}`), ...this.tools);
  }

  abandon() {
    this.#figure.abandon();
  }
}
