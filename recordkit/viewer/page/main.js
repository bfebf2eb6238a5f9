/** The page follows two things: its URL, and the server's state, which it asks for every second. */

/** @import {Id} from "./api.js" */
import { get } from "./api.js";
import { button, byId, clamp, complain, dialogById, fill, inputById, messageOf, number, toast } from "./dom.js";
import { showFilters } from "./filters.js";
import { Grid } from "./grid.js";
import { showHeader, showMarks, showReport, showTotal } from "./header.js";
import { inTurn, listenToKeys } from "./keys.js";
import { undo, whenSaved } from "./marks.js";
import { RecordView } from "./record.js";
import { Selection } from "./selection.js";
import { change, clearFilters, FILTERS, filter, isShown, note, query, read } from "./state.js";

let state = await get("state").catch((error) => {
  byId("alarm").textContent = messageOf(error);
  throw error;
});
const grid = new Grid(state);
const selection = new Selection(grid);
const view = new RecordView();
let listed = "";
let scrolling = 0;
let isCutOff = false;
let opening = Promise.resolve();

function followUrl() {
  showHeader(state);
  const usual = read("unit") === "objects" ? 128 : clamp(state.size[0], state.are_episodes ? 216 : 96, 216);
  grid.side = inputById("side").valueAsNumber = clamp(Number(read("side")) || usual, 64, 480);
  if (listed === JSON.stringify(query())) {
    grid.resize();
  } else {
    listed = JSON.stringify(query());
    selection.cursor = null;
    selection.clear();
    grid.list(query(), Math.max(0, Math.floor(Number(read("at"))) || 0));
    showFilters(state);
  }
  showRecord();
}

async function followServer() {
  const before = state;
  try {
    state = await get("state");
  } catch (error) {
    isCutOff = true;
    byId("alarm").textContent = messageOf(error);
    return;
  }
  byId("alarm").textContent = state.failure;
  showHeader(state);
  if (state.version === before.version && state.stage === before.stage && !isCutOff) return;
  isCutOff = false;
  grid.refresh();
  showFilters(state);
  await Promise.all([showRecord(), grid.itemAt(selection.cursor ?? grid.first)]);
}

async function showRecord() {
  if (!read("open")) return view.close();
  if (Number(read("open")) >= state.records && state.stage === "indexing")
    return toast(["Indexing up to that record…"]);
  const position = selection.cursor === null ? "" : `${number(selection.cursor + 1)} of ${number(grid.total)}`;
  byId("record-position").textContent = position;
  opening = view.open(Number(read("open")), read("object") ? Number(read("object")) : null).catch(complain);
  await untilOpened();
}

/** A later request for the record cancels an earlier one. The next key must still find the record open. */
async function untilOpened() {
  const latest = opening;
  await latest;
  if (latest !== opening) await untilOpened();
}

/** @param {Id} id */
async function open([row, box]) {
  if (String(row) === read("open")) view.record = undefined; // Another of its objects is chosen.
  note({ open: String(row), object: String(box ?? "") }, !read("open"));
  await showRecord();
}

/** @param {number} position */
async function openAt(position) {
  if (position < 0 || position >= grid.total) return;
  selection.put(position);
  const item = await selection.itemAt(position);
  if (item) await open([item.row, item.box]);
}

/** @param {number} step */
async function openNext(step) {
  const found = await get("find", { ...query(), row: read("open"), object: read("object") });
  // A mark may have taken the open record out of the listing, and the next one has then moved up.
  await openAt(found.position === null ? (selection.cursor ?? 0) + Math.min(step, 0) : found.position + step);
}

/** @param {string} text */
async function goTo(text) {
  const { row, box, position } = await get("find", { ...query(), text });
  if (position === null) {
    selection.cursor = null;
    return open([row, box]); // The filters hide it.
  }
  byId("grid").focus();
  grid.resize(position);
  selection.put(position);
}

/** @param {string} action */
const mark = (action) => (view.record ? view.mark(action) : selection.mark(action));
/** @param {string} overlay */
const toggle = (overlay) => change({ [overlay]: isShown(overlay) ? "off" : "" }, false);
/** @param {string} unit */
const showUnit = (unit) => filter({ unit, side: "" });
/** @param {number} factor */
const zoom = (factor) =>
  view.record ? view.zoomBy(factor ** 2) : change({ side: String(Math.round(grid.side * factor)) }, false);
const closeRecord = () => change({ open: "", object: "" });

grid.onlayout = () => {
  selection.draw();
  clearTimeout(scrolling);
  scrolling = setTimeout(() => grid.total && note({ at: String(grid.first || "") }), 200);
};
grid.onpage = (problem) => {
  showTotal(state, grid.total);
  const isFiltered = Object.keys(FILTERS).some(read);
  const isEarly = state.stage === "indexing" || (state.stage === "auditing" && read("rule") !== "");
  const nothing = isFiltered ? "Nothing matches these filters" : "There is nothing to show";
  const clear = isFiltered && !problem && button("link", clearFilters, "Clear the filters");
  fill(byId("empty"), problem || `${nothing}${isEarly ? ` yet: it is still ${state.stage}` : ""}. `, clear);
  byId("empty").hidden = grid.total > 0 && !problem;
};
grid.onaction = (position, action, { shiftKey, ctrlKey, metaKey }) => {
  byId("grid").focus();
  if (action === "leave" || action === "relabel") inTurn(() => selection.mark(action, position));
  else if (shiftKey) inTurn(() => selection.stretch(position));
  else if (action === "select" || ctrlKey || metaKey || selection.size) inTurn(() => selection.toggle(position));
  else inTurn(() => openAt(position));
};

listenToKeys({
  /** These move the focus, so that the next key goes elsewhere. */
  atOnce: () => ({
    "?": () => dialogById("keys").showModal(),
    ...(view.record ? {} : { g: () => inputById("go").select(), "/": () => inputById("name").select() }),
    ...(view.record ? {} : { f: () => document.querySelector("aside")?.querySelector("button")?.focus() }),
  }),
  inTurn: (shift) => ({
    x: () => mark("leave"),
    Delete: () => mark("leave"),
    c: () => mark("relabel"),
    u: () => mark("unmark"),
    z: undo,
    "Control+z": undo,
    b: () => toggle("boxes"),
    m: () => toggle("masks"),
    "+": () => zoom(1.25),
    "=": () => zoom(1.25),
    "-": () => zoom(0.8),
    ...(view.record ? keysInRecord(shift) : keysInGrid(shift)),
  }),
});

/** @param {boolean} shift */
function keysInRecord(shift) {
  return {
    ArrowLeft: () => (shift ? view.pan(-80, 0) : openNext(-1)),
    ArrowRight: () => (shift ? view.pan(80, 0) : openNext(1)),
    ArrowUp: () => (shift ? view.pan(0, -80) : view.chooseNext(-1)),
    ArrowDown: () => (shift ? view.pan(0, 80) : view.chooseNext(1)),
    " ": () => view.player?.toggle(),
    ",": () => view.player?.goTo(view.player.step - 1),
    ".": () => view.player?.goTo(view.player.step + 1),
    0: () => view.zoomBy(0),
    Escape: closeRecord,
  };
}

/** @param {boolean} shift */
function keysInGrid(shift) {
  return {
    ArrowLeft: () => selection.move(-1, shift),
    ArrowRight: () => selection.move(1, shift),
    ArrowUp: () => selection.move(-grid.columns, shift),
    ArrowDown: () => selection.move(grid.columns, shift),
    PageUp: () => selection.move(-grid.perScreen, shift),
    PageDown: () => selection.move(grid.perScreen, shift),
    Home: () => selection.move(-Infinity, shift),
    End: () => selection.move(Infinity, shift),
    Enter: () => openAt(selection.cursor ?? grid.first),
    " ": () => selection.toggle(selection.cursor ?? grid.first),
    "Control+a": () => selection.all(),
    Escape: () => selection.clear(),
    o: () => state.objects && showUnit(read("unit") ? "" : "objects"),
  };
}

const clicks = {
  "show-records": () => showUnit(""),
  "show-objects": () => showUnit("objects"),
  "show-marks": () => showMarks(state).catch(complain),
  "show-report": () => showReport().catch(complain),
  "show-keys": () => dialogById("keys").showModal(),
  deselect: () => selection.clear(),
  "close-record": closeRecord,
  previous: () => inTurn(() => openNext(-1)),
  next: () => inTurn(() => openNext(1)),
  "zoom-out": () => zoom(0.8),
  "zoom-fit": () => view.zoomBy(0),
  "zoom-in": () => zoom(1.25),
};
for (const [id, action] of Object.entries(clicks)) byId(id).onclick = action;
for (const element of document.querySelectorAll("button")) {
  const { overlay, action } = element.dataset;
  if (overlay) element.onclick = () => toggle(overlay);
  if (action) element.onclick = () => inTurn(() => mark(action));
}
dialogById("record").oncancel = closeRecord;
byId("sort").onchange = () => {
  const sort = inputById("sort").value;
  filter({ sort, seed: sort === "random" ? String(Math.floor(Math.random() * 1e6)) : "" });
};
byId("side").oninput = () => change({ side: inputById("side").value }, false);
byId("name").oninput = () => filter({ name: inputById("name").value }, !read("name"));
byId("class-text").oninput = () => showFilters(state);
byId("go").onkeydown = ({ key }) => {
  const text = inputById("go").value.trim();
  if (key === "Enter" && text) inTurn(() => goTo(text));
};

addEventListener("popstate", followUrl);
whenSaved(followServer);
followUrl();
byId("grid").focus();
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, state.stage === "indexing" ? 400 : 1000));
  await followServer();
}
