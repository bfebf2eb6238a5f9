/** The cursor in the grid, and what is selected. A selection holds ids, so it means the same if the order changes. */

/** @import {Id} from "./api.js" */
/** @import {Grid} from "./grid.js" */
import { get } from "./api.js";
import { byId, clamp, number, toast } from "./dom.js";
import { act } from "./marks.js";
import { query } from "./state.js";
import { idOf, ownMark } from "./tile.js";

const MOST = 20000;

export class Selection {
  /** @type {number | null} */
  cursor = null;
  #anchor = 0;
  #grid;
  /** @type {Map<string, Id>} */
  #ids = new Map();
  /** What was selected before the range that is being stretched. @type {Map<string, Id>} */
  #before = new Map();

  /** @param {Grid} grid */
  constructor(grid) {
    this.#grid = grid;
  }

  get size() {
    return this.#ids.size;
  }

  /** The first move only shows the cursor. @param {number} step @param {boolean} stretches */
  async move(step, stretches) {
    await this.itemAt(this.#grid.first); // A listing that is on its way has no length yet.
    if (this.cursor === null || !this.#grid.tiles.has(this.cursor)) {
      this.put(this.#grid.first);
      if (Math.abs(step) <= this.#grid.columns && !stretches) return;
    }
    const position = clamp((this.cursor ?? 0) + step, 0, this.#grid.total - 1);
    if (stretches) await this.stretch(position);
    else this.put(position);
  }

  /** @param {number} position */
  put(position) {
    [this.cursor, this.#anchor, this.#before] = [position, position, new Map(this.#ids)];
    this.#grid.reveal(position);
  }

  /** Selects all from the anchor to here. @param {number} position */
  async stretch(position) {
    if (this.cursor === null) this.put(position);
    const [start, length] = [Math.min(this.#anchor, position), Math.abs(position - this.#anchor) + 1];
    if (length + this.#before.size > MOST) throw new Error(`At most ${number(MOST)} can be selected at once.`);
    const ids = await get("ids", { ...query(), start, length });
    this.#ids = new Map(this.#before);
    for (const id of ids) this.#ids.set(String(id), id);
    this.cursor = position;
    this.#grid.reveal(position);
  }

  async all() {
    await this.itemAt(this.#grid.first);
    this.clear();
    this.put(Math.max(0, this.#grid.total - 1));
    await this.stretch(0);
  }

  /** @param {number} position */
  async toggle(position) {
    const item = await this.itemAt(position);
    if (item && !this.#ids.delete(String(idOf(item)))) this.#ids.set(String(idOf(item)), idOf(item));
    this.put(position);
  }

  clear() {
    this.#ids.clear();
    this.#before.clear();
    this.draw();
  }

  /** Marks the tile at a position; or else the selection, or else the tile under the cursor. @param {string} action */
  async mark(action, position = this.#ids.size ? null : this.cursor) {
    const isOnScreen = position !== null && this.#grid.tiles.has(position);
    const item = isOnScreen ? await this.itemAt(position) : undefined;
    if (item) {
      const haveClasses = item.box !== null || item.class !== "";
      await act(action, { ids: [idOf(item)], areGone: ownMark(item)?.class === null, haveClasses });
    } else if (position === null && this.#ids.size) {
      if (await act(action, { ids: [...this.#ids.values()], areGone: false, haveClasses: true })) this.clear();
    } else {
      toast(["Choose something to mark first, with the arrow keys or the tick on a tile."]);
    }
  }

  /** What the user sees there, even if a newer page is on its way. @param {number} position */
  async itemAt(position) {
    return this.#grid.tiles.get(position)?.item ?? this.#grid.itemAt(position);
  }

  draw() {
    for (const [position, { element, item }] of this.#grid.tiles) {
      element.ariaSelected = String(item !== undefined && this.#ids.has(String(idOf(item))));
      element.classList.toggle("cursor", position === this.cursor);
    }
    byId("grid").setAttribute("aria-activedescendant", this.cursor === null ? "" : `tile-${this.cursor}`);
    byId("selection").hidden = !this.#ids.size;
    byId("selected").textContent = `${number(this.#ids.size)} selected`;
  }
}
