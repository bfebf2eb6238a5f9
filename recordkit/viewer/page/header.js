/** The bars above the grid: the controls, and in words how far the server is. */

/** @import {State} from "./api.js" */
import { get } from "./api.js";
import { byId, complain, dialogById, fill, inputById, make, number, plural, titled, toast } from "./dom.js";
import { isShown, read } from "./state.js";

/** @param {State} state */
export function showHeader(state) {
  const name = state.paths.join(", ");
  document.title = `${name} · recordkit`;
  titled(byId("paths"), name).textContent = `\u200e${name}\u200e`; // Its start is cut off, by a right-to-left box.
  byId("units").hidden = !state.objects && read("unit") !== "objects";
  byId("show-objects").ariaPressed = String(read("unit") === "objects");
  byId("show-records").ariaPressed = String(read("unit") !== "objects");
  for (const element of document.querySelectorAll("button")) {
    const overlay = element.dataset.overlay;
    if (!overlay) continue;
    element.ariaPressed = String(isShown(overlay));
    element.hidden = overlay === "boxes" ? !state.objects : !state.has_masks;
  }
  document.body.classList.toggle("no-boxes", !isShown("boxes"));
  document.body.classList.toggle("pictureless", state.columns !== null);
  document.body.classList.toggle("of-objects", read("unit") === "objects");
  byId("show-marks").textContent = state.marks ? `Apply ${plural(state.marks, "mark")}…` : "No marks";
  byId("show-marks").classList.toggle("has-marks", state.marks > 0);
  titled(byId("notes"), state.notes.join("\n")).textContent = state.notes.join(" ");
  showSorts(state);
  showStage(state);
}

/** @param {State} state @param {number} total */
export function showTotal(state, total) {
  const [all, noun] = read("unit") === "objects" ? [state.objects, "object"] : [state.records, "record"];
  const count = total < all ? `${number(total)} of ${plural(all, noun)}` : plural(total, noun);
  byId("total").textContent = count + (state.stage === "indexing" ? " so far" : "");
}

/** @param {State} state */
export async function showMarks(state) {
  const command = state.marks ? await get("command") : "";
  byId("marks-text").textContent = command
    ? `Saved in ${state.marks_file}: ${state.marks_text}. The data is unchanged. This command writes a copy with ` +
      "the marks applied, in which the errors of the audit are mended too:"
    : "Use the buttons on a tile, or move to it with the arrow keys: X leaves it out, C changes its class. Marks are " +
      `saved at once in ${state.marks_file}, and the data is never written to.`;
  byId("command").textContent = command;
  byId("command").hidden = byId("copy").hidden = !command;
  byId("copy").onclick = () => navigator.clipboard.writeText(command).then(() => toast(["Copied."]), complain);
  dialogById("marks").showModal();
}

export async function showReport() {
  const lines = await get("report");
  fill(byId("report-text"), ...lines.map(([text, style]) => make("span", style ?? "", `${text}\n`)));
  dialogById("report").showModal();
  dialogById("report").scrollTop = 0;
}

/** @param {State} state */
function showSorts(state) {
  const ofBoxes = { box: "Smallest box", "-box": "Largest box", count: "Fewest objects", "-count": "Most objects" };
  const sorts = Object.entries({
    "": "In order",
    ...(state.objects ? ofBoxes : {}),
    ...(state.columns ? {} : { image: "Smallest image", "-image": "Largest image" }),
    random: "At random",
  });
  const select = inputById("sort");
  if (select.children.length !== sorts.length) fill(select, ...sorts.map(([value, text]) => new Option(text, value)));
  if (select.value !== read("sort")) select.value = read("sort");
}

/** @param {State} state */
function showStage({ stage, progress, errors, warnings }) {
  const isWorking = stage === "indexing" || stage === "auditing";
  const doing = stage === "indexing" ? "Indexing" : `Auditing: ${progress.doing.toLowerCase()}`;
  byId("stage").textContent = isWorking ? `${doing}, ${Math.floor((100 * progress.done) / progress.total)}%` : "";
  Object.assign(byId("progress"), { hidden: !isWorking, max: progress.total, value: progress.done });
  const found = [errors && plural(errors, "error"), warnings && plural(warnings, "warning")].filter(Boolean);
  Object.assign(byId("show-report"), {
    hidden: stage !== "done",
    textContent: `Audit: ${found.join(", ") || "no findings"}`,
    className: `link ${errors ? "error" : warnings ? "warning" : "good"}`,
  });
}
