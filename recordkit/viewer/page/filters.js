/** The side bar. Every bar of every plot is a filter, and its count is what a click on it would list. */

/** @import {Counts, State} from "./api.js" */
import { get, latestOnly } from "./api.js";
import { button, byId, complain, inputById, make, number, refill, styled, titled } from "./dom.js";
import { clearFilters, FILTERS, filter, query, read } from "./state.js";

/** @typedef {{value: string, counts: number[], swatch?: string, color?: string}} Bar */

const signal = latestOnly();
/** @type {Record<string, Record<string, string>>} */
const WORDS = {
  rule: { any: "any finding", none: "no finding" },
  mark: { any: "any mark", none: "no mark", "leave out": "left out", "change class": "class changed" },
  image: { 0: "unknown" },
};

/** @param {string} name @param {string} value */
const inWords = (name, value) => (WORDS[name] && Object.hasOwn(WORDS[name], value) ? WORDS[name][value] : value);
/** @param {number} index */
const splitColor = (index) => `var(--split-${index % 5})`;
/** @param {number[]} counts */
const sum = (counts) => counts.reduce((total, count) => total + count, 0);

/** @param {State} state @returns {Promise<void>} */
export function showFilters(state) {
  const name = inputById("name");
  name.hidden = !state.has_names;
  if (name !== document.activeElement) name.value = read("name");
  const chips = Object.entries(FILTERS).flatMap(([key, title]) => {
    const chip = button(
      "chip",
      () => filter({ [key]: "" }),
      `${title}: `,
      make("b", "", inWords(key, read(key))),
      " ✕",
    );
    return read(key) ? [titled(chip, "Remove this filter")] : [];
  });
  refill(byId("chips"), ...chips, chips.length > 1 && button("link", clearFilters, "Clear all"));
  const asked = { ...query(), sort: "", text: inputById("class-text").value };
  return get("counts", asked, signal()).then((counts) => draw(counts, state), complain);
}

/** @param {Counts} counts @param {State} state */
function draw(counts, state) {
  const splits = counts.splits.map(([title]) => title);
  const soFar = state.stage === "indexing" ? " so far" : "";
  /** @param {string} name @param {string} title @param {Bar[]} entries */
  const section = (name, title, entries) =>
    (entries.length > 1 || name === "split" || read(name) !== "") &&
    make("section", "", make("h2", "", title + soFar), ...bars(name, entries, splits));
  /** @param {[string, number][]} entries @param {(value: string) => string} colorOf */
  const tags = (entries, colorOf) =>
    entries.map(([value, count]) => ({
      value,
      counts: [count],
      color: value === "none" ? "transparent" : colorOf(value),
    }));
  /** @param {string} rule */
  const severity = (rule) =>
    state.rules_with_errors.includes(rule) || (rule === "any" && state.errors) ? "var(--error)" : "var(--warning)";
  const ofSplits = counts.splits.map(([value, count], index) => ({
    value,
    counts: [count],
    swatch: splitColor(index),
    color: splitColor(index),
  }));
  refill(
    byId("first-facets"),
    section("split", "Splits", ofSplits),
    section("rule", "Findings", tags(counts.rule, severity)),
    section(
      "mark",
      "Marks",
      tags(counts.mark, () => "var(--mark)"),
    ),
  );

  const classes = counts.classes.map(([value, own], index) => ({ value, counts: own, swatch: counts.colors[index] }));
  const more = counts.class_total - classes.length;
  const search = inputById("class-text");
  search.hidden &&= counts.class_total <= 12;
  byId("class-facet").hidden = !state.has_classes;
  byId("class-title").textContent =
    `${number(counts.class_total)} ${counts.class_total === 1 ? "class" : "classes"}${soFar}`;
  refill(
    byId("classes"),
    ...bars("class", classes, splits),
    more > 0 && make("p", "faint", `and ${number(more)} more`),
  );

  const plots = counts.plots.map(({ name, title, bins, counts: own }) => {
    const entries = bins.map((value, index) => ({ value, counts: own[index] }));
    return section(
      name,
      title,
      entries.filter((bar) => sum(bar.counts) || bar.value === read(name)),
    );
  });
  refill(byId("plots"), ...plots);
}

/** @param {string} name @param {Bar[]} entries @param {string[]} splits */
function bars(name, entries, splits) {
  const most = Math.max(1, ...entries.filter((bar) => bar.color !== "transparent").map((bar) => sum(bar.counts)));
  return entries.map(({ value, counts, swatch, color }) => {
    const isOn = read(name) === value;
    const pieces = counts.map((count, index) =>
      styled(make("i"), { width: `${(100 * count) / most}%`, background: color ?? splitColor(index) }),
    );
    const element = button(
      "bar",
      () => filter({ [name]: isOn ? "" : value }),
      swatch && styled(make("i", "swatch"), { background: swatch }),
      make("span", "value", inWords(name, value)),
      make("span", "count", number(sum(counts))),
      make("span", "length", ...pieces),
    );
    element.ariaPressed = String(isOn);
    element.dataset.key = `${name}=${value}`;
    const bySplit = counts.length > 1 ? counts.map((count, index) => `${splits[index]}: ${number(count)}`) : [];
    return titled(element, [inWords(name, value), ...bySplit].join("\n"));
  });
}
