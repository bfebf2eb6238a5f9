/** The scrolling grid. It holds only the tiles on the screen, and only the pages of items that those are on. */

/** @import {Item, Parameters, State} from "./api.js" */
import { get, isAborted } from "./api.js";
import { byId, clamp, fill, make, messageOf, styled, titled } from "./dom.js";
import { Tile } from "./tile.js";

const GAP = 8;
const CAPTION = 20;
const TABLE_ROW = 28;
const TALLEST = 8_000_000; // Browsers lay out nothing taller than some millions of pixels.
const SETTLING_MS = 60;

export class Grid {
  total = 0;
  columns = 1;
  /** The least width of a tile. */
  side = 200;
  /** Called when a page has come, or has failed with these words. @type {(problem: string) => void} */
  onpage = () => {};
  /** Called when tiles have moved or changed. @type {() => void} */
  onlayout = () => {};
  /** @type {(position: number, action: string, event: MouseEvent) => void} */
  onaction = () => {};
  /** @type {Map<number, Tile>} */
  tiles = new Map();

  #scroller = byId("grid");
  #area = byId("tiles");
  /** @type {Map<number, {items: Item[], request: AbortController, loaded: Promise<void>}>} */
  #pages = new Map();
  /** @type {Parameters} */
  #query = {};
  #state;
  #pageSize;
  #arePairs = false;
  #cell = { width: 1, height: 1 };
  /** How far it is scrolled, in the pixels of a grid of any height. The scroll bar only approximates that. */
  #top = 0;
  #scrollTop = 0;
  #settling = 0;
  /** The position to scroll to once the total is known. @type {number | null} */
  #start = null;

  /** @param {State} state */
  constructor(state) {
    this.#state = state;
    this.#pageSize = state.page_size;
    const scroller = this.#scroller;
    if (state.columns) {
      const widths = [260, ...state.columns.map((key) => clamp(16 + 8 * key.length, 120, 320))];
      const columns = widths.map((width, index) => (index ? `minmax(${width}px, 1fr)` : `${width}px`)).join(" ");
      styled(scroller, { "--columns": columns, "--least": `${widths.reduce((sum, width) => sum + width)}px` });
      scroller.classList.add("table");
      fill(byId("columns"), ...["record", ...state.columns].map((key) => titled(make("span", "", key), key)));
    }
    scroller.onscroll = () => {
      if (Math.abs(scroller.scrollTop - this.#scrollTop) < 0.5) return;
      this.#scrollTop = scroller.scrollTop;
      this.#top = clamp(scroller.scrollTop * this.#scale, 0, this.#lastTop);
      this.#layOut();
    };
    // Where the bar is scaled, a notch of the wheel would skip many rows.
    scroller.addEventListener("wheel", (event) => this.#scale > 1 && this.#turn(event), { passive: false });
    new ResizeObserver(() => this.resize()).observe(scroller);
  }

  /** The position of the first tile that shows. */
  get first() {
    return Math.round(this.#top / this.#cell.height) * this.columns;
  }

  get perScreen() {
    return Math.max(1, Math.floor(this.#viewHeight / this.#cell.height)) * this.columns;
  }

  /** Shows another listing. @param {Parameters} query @param {number} start */
  list(query, start) {
    [this.#query, this.#start, this.total, this.#top] = [query, start, 0, 0];
    this.#forget();
    this.#layOut();
    this.#load(Math.floor(start / this.#pageSize));
  }

  /** Asks for the same listing again. The tiles stay until it has come. */
  refresh() {
    this.#forget();
    this.#load(Math.floor((this.#start ?? this.first) / this.#pageSize));
    this.#loadVisible();
  }

  /** Lays the tiles out anew, from the same first one. */
  resize(first = this.first) {
    const [width, height] = this.#state.size;
    const room = this.#scroller.clientWidth - GAP;
    const fitting = Math.max(1, Math.floor(room / (this.side + GAP)));
    this.columns = this.#state.columns ? 1 : this.#arePairs ? Math.max(2, fitting - (fitting % 2)) : fitting;
    const shape = this.#query.unit === "objects" ? 1 : clamp(height / width, 0.4, 1.4);
    const cell = Math.floor(room / this.columns);
    this.#cell = {
      width: cell,
      height: this.#state.columns ? TABLE_ROW : Math.round((cell - GAP) * shape) + CAPTION + GAP,
    };
    styled(this.#area, { "--width": `${cell - GAP}px`, "--height": `${this.#cell.height - GAP}px` });
    for (const tile of this.tiles.values()) if (tile.item) tile.show(tile.item, cell, this.#state.columns);
    this.#scrollTo(Math.floor(first / this.columns) * this.#cell.height);
  }

  /** Scrolls no further than it takes to show a tile. @param {number} position */
  reveal(position) {
    const top = Math.floor(position / this.columns) * this.#cell.height;
    this.#scrollTo(Math.min(top, Math.max(this.#top, top + this.#cell.height + GAP - this.#viewHeight)));
  }

  /** @param {number} position */
  async itemAt(position) {
    const page = this.#load(Math.floor(position / this.#pageSize));
    await page.loaded;
    return /** @type {Item | undefined} */ (page.items[position % this.#pageSize]);
  }

  get #viewHeight() {
    return this.#scroller.clientHeight - byId("columns").offsetHeight;
  }

  get #height() {
    return Math.ceil(this.total / this.columns) * this.#cell.height + GAP;
  }

  get #lastTop() {
    return Math.max(0, this.#height - this.#viewHeight);
  }

  get #scale() {
    return Math.max(1, this.#lastTop / (TALLEST - this.#viewHeight));
  }

  /** @param {WheelEvent} event */
  #turn(event) {
    if (event.ctrlKey || event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) return;
    event.preventDefault();
    this.#scrollTo(this.#top + event.deltaY * [1, 32, this.#viewHeight][event.deltaMode]);
  }

  /** @param {number} top */
  #scrollTo(top) {
    this.#area.style.height = `${Math.min(this.#height, TALLEST)}px`;
    this.#top = clamp(top, 0, this.#lastTop);
    this.#scroller.scrollTop = this.#top / this.#scale;
    this.#scrollTop = this.#scroller.scrollTop;
    this.#layOut();
  }

  /** The positions on the screen, and a row beyond each edge. */
  get #visible() {
    const [above, below] = [this.#top, this.#top + this.#viewHeight].map((y) => Math.floor(y / this.#cell.height));
    return [Math.max(0, above - 1) * this.columns, Math.min(this.total, (below + 2) * this.columns)];
  }

  #layOut() {
    const [start, end] = this.#visible;
    for (const [position, tile] of this.tiles) {
      if (position >= start && position < end) continue;
      tile.abandon();
      tile.element.remove();
      this.tiles.delete(position);
    }
    for (let position = end - 1; position >= start; position--) {
      const tile = this.tiles.get(position) ?? this.#newTile(position);
      const [row, column] = [Math.floor(position / this.columns), position % this.columns];
      const nudge = this.#arePairs ? (column % 2 ? -3 : 3) : 0;
      tile.element.style.top = `${row * this.#cell.height - this.#top + this.#scrollTop}px`;
      tile.element.style.left = `${this.#state.columns ? 0 : GAP + column * this.#cell.width + nudge}px`;
    }
    for (let position = start; position < end; position++) {
      const tile = this.tiles.get(position);
      const item = this.#pages.get(Math.floor(position / this.#pageSize))?.items[position % this.#pageSize];
      if (tile && item && tile.item !== item) tile.show(item, this.#cell.width, this.#state.columns);
    }
    // While the scroll bar is being dragged, nothing is asked for.
    clearTimeout(this.#settling);
    if ([...this.tiles.values()].some((tile) => tile.item)) this.#loadVisible();
    else this.#settling = setTimeout(() => this.#loadVisible(), SETTLING_MS);
    this.onlayout();
  }

  /** The elements stay in the order of their positions. @param {number} position */
  #newTile(position) {
    const tile = new Tile((action, event) => this.onaction(position, action, event));
    tile.element.id = `tile-${position}`;
    this.#area.insertBefore(tile.element, this.tiles.get(position + 1)?.element ?? null);
    this.tiles.set(position, tile);
    return tile;
  }

  #loadVisible() {
    const [start, end] = this.#visible;
    if (start >= end) return;
    const [first, last] = [Math.floor(start / this.#pageSize), Math.floor((end - 1) / this.#pageSize)];
    this.#forget((number) => number < first - 1 || number > last + 1);
    for (let number = first; number <= last; number++) this.#load(number);
  }

  /** @param {(number: number) => boolean} test */
  #forget(test = () => true) {
    for (const [number, page] of this.#pages) {
      if (!test(number)) continue;
      page.request.abort();
      this.#pages.delete(number);
    }
  }

  /** @param {number} number */
  #load(number) {
    const known = this.#pages.get(number);
    if (known) return known;
    const page = { items: /** @type {Item[]} */ ([]), request: new AbortController(), loaded: Promise.resolve() };
    this.#pages.set(number, page);
    page.loaded = get(
      "items",
      { ...this.#query, start: number * this.#pageSize, length: this.#pageSize },
      page.request.signal,
    ).then(
      ({ total, are_pairs, items }) => {
        const [start, isAlike] = [this.#start, total === this.total && are_pairs === this.#arePairs];
        [page.items, this.total, this.#arePairs, this.#start] = [items, total, are_pairs, null];
        if (start !== null) this.resize(start);
        else if (isAlike) this.#layOut();
        else this.#scrollTo(this.#top);
        this.onpage("");
      },
      (error) => (isAborted(error) ? undefined : this.onpage(messageOf(error))),
    );
    return page;
  }
}
