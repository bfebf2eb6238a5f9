/** One record: large, with its findings, its objects, its features, and its copies beside it. */

/** @import {Box, Item, Whole} from "./api.js" */
import { get, latestOnly } from "./api.js";
import { button, byId, clamp, dialogById, fill, make, number, plural, refill, styled, titled } from "./dom.js";
import { Player } from "./episode.js";
import { describeMark, Figure, sidesOf } from "./figure.js";
import { inTurn } from "./keys.js";
import { act } from "./marks.js";
import { change } from "./state.js";

const MOST_ZOOM = 32;

export class RecordView {
  /** @type {Whole | undefined} */
  record;
  /** @type {Player | undefined} */
  player;
  /** The object that marks apply to. Without one they apply to the record. @type {number | null} */
  #chosen = null;
  /** @type {Figure[]} */
  #figures = [];
  #zoom = 1;
  #area = byId("stage-area");
  #signal = latestOnly();

  constructor() {
    const area = this.#area;
    let dragged = 0;
    area.onpointerdown = () => {
      dragged = 0;
    };
    area.onpointermove = (event) => {
      if (event.buttons !== 1 || this.player) return;
      dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
      this.pan(-event.movementX, -event.movementY);
    };
    area.onclick = ({ target }) => {
      if (dragged > 4 || !(target instanceof Element) || target.closest(".other")) return;
      const box = target.closest(".box");
      this.#choose(box instanceof HTMLElement ? Number(box.dataset.box) : null);
    };
    area.onwheel = (event) => {
      event.preventDefault();
      this.zoomBy(2 ** (-event.deltaY / (event.deltaMode ? 10 : 300)), event);
    };
  }

  /** Shows a record, or the same one with its latest marks. @param {number} row @param {number | null} box */
  async open(row, box) {
    const record = await get("record", { row }, this.#signal());
    const [before, dialog] = [this.record, dialogById("record")];
    this.record = record;
    if (!dialog.open) dialog.showModal();
    if (row !== before?.row) {
      this.player?.stop();
      this.player = record.episode ? new Player(row, record.address, record.episode) : undefined;
      [this.#zoom, this.#chosen] = [1, box];
      byId("facts").scrollTop = 0;
    }
    if (row !== before?.row || record.others.length !== before.others.length) this.#setStage(record);
    byId("record-title").textContent = record.address;
    this.draw();
  }

  close() {
    this.#signal();
    this.player?.stop();
    this.record = undefined;
    dialogById("record").close();
  }

  /** @param {number} step */
  chooseNext(step) {
    const position = clamp((this.#chosen ?? -1) + step, -1, (this.record?.boxes.length ?? 0) - 1);
    this.#choose(position < 0 ? null : position);
  }

  /** @param {string} action */
  async mark(action, box = this.#chosen) {
    if (!this.record) return;
    const mark = box === null ? this.record.mark : this.record.boxes[box]?.mark;
    const haveClasses = box !== null || this.record.class !== "";
    await act(action, { ids: [[this.record.row, box]], areGone: mark?.class === null, haveClasses });
  }

  /** The point under the pointer, or else the middle, stays where it is. @param {number} factor @param {MouseEvent} [pointer] */
  zoomBy(factor, pointer) {
    const figure = this.#figures[0]?.element;
    if (!figure?.parentElement) return;
    const [frame, before] = [figure.parentElement.getBoundingClientRect(), figure.getBoundingClientRect()];
    const isInside = pointer && pointer.x < frame.right && pointer.y < frame.bottom;
    const { x, y } = isInside ? pointer : { x: frame.x + frame.width / 2, y: frame.y + frame.height / 2 };
    this.#zoom = clamp(this.#zoom * factor, 1, MOST_ZOOM);
    this.#drawPictures();
    const after = figure.getBoundingClientRect();
    const ratio = after.width / before.width;
    this.pan(after.x + (x - before.x) * ratio - x, after.y + (y - before.y) * ratio - y);
  }

  /** Copies move together, so that they can be compared. @param {number} x @param {number} y */
  pan(x, y) {
    for (const figure of this.#figures) figure.element.parentElement?.scrollBy(x, y);
  }

  draw() {
    const record = this.record;
    if (!record) return;
    this.#drawPictures();
    const size = record.size && !record.episode && `${record.size[0]}×${record.size[1]}`;
    const about = [record.split, size, record.class && `class ${record.class}`, record.pair];
    const fields = Object.entries(record.fields ?? {});
    const isListed = this.player !== undefined || document.body.classList.contains("pictureless");
    const hidden = record.box_count - record.boxes.length;
    refill(
      byId("facts"),
      make(
        "section",
        "",
        record.name && make("p", "name", record.name),
        make("p", "faint", about.filter(Boolean).join(" · ")),
        make(
          "p",
          "actions",
          ...this.#buttons(null, record),
          record.mark && make("b", "mark", describeMark(record.mark)),
        ),
        ...record.not_drawn.map((phrase) => make("p", "faint", phrase)),
      ),
      record.findings.length > 0 && section("Findings", record.findings.map(describeFinding)),
      record.boxes.length > 0 &&
        section(plural(record.box_count, "object"), [
          ...record.boxes.map((box) => this.#objectRow(box, record)),
          ...(hidden ? [make("p", "faint", `${number(hidden)} more are in the grid of objects.`)] : []),
        ]),
      isListed &&
        record.others.length > 0 &&
        section(
          "Copies",
          record.others.map((item) => make("p", "", linkTo(item))),
        ),
      this.player?.plots.length ? section("Steps", this.player.plots) : null,
      fields.length > 0 &&
        section("Features", [
          make("dl", "", ...fields.flatMap(([k, v]) => [make("dt", "", k), make("dd", "", v || "(empty)")])),
        ]),
    );
  }

  /** @param {Whole} record */
  #setStage(record) {
    const items = this.player ? [] : [record, ...record.others];
    this.#figures = items.map(() => new Figure());
    const panes = items.map((item, index) => {
      const address = index ? linkTo(item) : make("b", "", item.address);
      const about = make("span", "", [item.split, item.class].filter(Boolean).join(" · "));
      const caption =
        items.length > 1 &&
        make("p", "caption", about, titled(make("span", "ending", make("bdi", "", address)), item.address));
      return make("div", index ? "pane other" : "pane", make("div", "frame", this.#figures[index].element), caption);
    });
    if (record.pair && record.others[0].row < record.row) panes.reverse();
    const more = record.other_count - record.others.length;
    const stage = styled(make("div", "panes", ...panes), {
      "--across": items.length > 4 ? 3 : Math.min(2, items.length),
    });
    fill(this.#area, this.player?.element ?? stage, more > 0 && make("p", "faint", `and ${number(more)} more copies`));
  }

  #drawPictures() {
    /** @type {Item[]} */
    const items = this.record ? [this.record, ...this.record.others] : [];
    styled(this.#area, { "--zoom": this.#zoom }).classList.toggle("zoomed", this.#zoom > 1);
    for (const [index, figure] of document.body.classList.contains("pictureless") ? [] : this.#figures.entries()) {
      figure.show(
        items[index],
        Math.min(this.#area.clientWidth * this.#zoom, Math.max(1024, ...(items[index].size ?? []))),
      );
    }
    this.#figures[0]?.element.querySelector(`[data-box="${this.#chosen}"]`)?.classList.add("chosen");
  }

  /** @param {number | null} box */
  #choose(box) {
    this.#chosen = box;
    this.draw();
    byId("facts").querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Box} box @param {Whole} record */
  #objectRow(box, record) {
    const isChosen = box.number === this.#chosen;
    const name = button(
      box.is_faulty ? "object faulty" : "object",
      () => this.#choose(isChosen ? null : box.number),
      styled(make("i", "swatch"), { background: box.color }),
      make("span", "faint", String(box.number)),
      make("span", "value", box.class || "no class", box.is_crowd && " (crowd)"),
      box.mark && make("b", "mark", describeMark(box.mark)),
      record.size && make("span", "count", sidesOf(box, record.size).map(Math.round).join("×")),
    );
    name.dataset.key = `object ${box.number}`;
    const actions = isChosen && make("p", "actions", ...this.#buttons(box, record));
    return make("div", isChosen ? "chosen" : "", name, actions);
  }

  /** Those that the keys would press name them. @param {Box | null} box @param {Whole} record */
  #buttons(box, record) {
    const [{ mark }, position] = [box ?? record, box?.number ?? null];
    /** @param {string} action @param {string} text @param {string} key */
    const one = (action, text, key) => {
      const hint = position === this.#chosen && make("kbd", "", key);
      const element = button("", () => inTurn(() => this.mark(action, position)), `${text} `, hint);
      element.dataset.key = `${key} ${position}`;
      return element;
    };
    return [
      one("leave", mark?.class === null ? "Keep" : `Leave out ${box ? "object" : "record"}`, "X"),
      (box !== null || record.class !== "") && one("relabel", "Change class", "C"),
      typeof mark?.class === "string" && one("unmark", "Unmark", "U"),
    ];
  }
}

/** @param {Item} item */
function linkTo({ row, address }) {
  return button("link", () => change({ open: String(row), object: "" }, false), address);
}

/** @param {string} title @param {Node[]} children */
function section(title, children) {
  return make("section", "", make("h2", "", title), ...children);
}

/** @param {Whole["findings"][number]} finding @param {number} index @param {Whole["findings"]} all */
function describeFinding({ rule, severity, box, message, symptom }, index, all) {
  const title = make("b", "", rule, box !== null && `, object ${box}`);
  const isFirst = all.findIndex((other) => other.rule === rule) === index;
  return make("div", `finding ${severity}`, title, make("p", "", message), isFirst && make("p", "faint", symptom));
}
