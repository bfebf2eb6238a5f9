/** What is being looked at. It lives in the URL, so a reload, a bookmark and the Back button all keep it. */

export const FILTERS = {
  split: "split",
  class: "class",
  name: "name",
  rule: "finding",
  mark: "mark",
  box: "box size",
  count: "objects",
  image: "image size",
};

/** @param {string} name */
export function read(name) {
  return new URLSearchParams(location.search).get(name) ?? "";
}

/** The part of the state that says which items are listed, and in what order. */
export function query() {
  return Object.fromEntries([...Object.keys(FILTERS), "unit", "sort", "seed"].map((name) => [name, read(name)]));
}

/** Changes the URL quietly, as scrolling does. An empty value is removed. @param {Record<string, string>} values */
export function note(values, isAStep = false) {
  const parameters = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(values)) value ? parameters.set(name, value) : parameters.delete(name);
  history[isAStep ? "pushState" : "replaceState"](null, "", `?${parameters}`);
}

/** Changes the URL and has the page follow it. @param {Record<string, string>} values */
export function change(values, isAStep = true) {
  note(values, isAStep);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Another listing starts at its top. @param {Record<string, string>} values */
export function filter(values, isAStep = true) {
  change({ ...values, at: "" }, isAStep);
}

export function clearFilters() {
  filter(Object.fromEntries(Object.keys(FILTERS).map((name) => [name, ""])));
}

/** @param {string} overlay Either "boxes" or "masks". */
export const isShown = (overlay) => read(overlay) !== "off";
