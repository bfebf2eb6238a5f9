/** What the server gives, and how it is asked. `viewer/routes.py` is the other side. */

/**
 * @typedef {[row: number, box: number | null]} Id A record, or one of its objects.
 * @typedef {{action: "leave out" | "change class", class: string | null}} Mark
 * @typedef {Record<string, string | number | boolean | null>} Parameters
 */

/**
 * @typedef {object} Box
 * @property {number} number
 * @property {(number | null)[]} corners As fractions of the image. What is not finite is null.
 * @property {string} class
 * @property {string} color
 * @property {boolean} is_faulty
 * @property {boolean} is_crowd
 * @property {[number, number][]} points
 * @property {Mark | null} mark
 */

/**
 * @typedef {object} Item A record, or with `box` one of its objects.
 * @property {number} row
 * @property {number | null} box
 * @property {string} address
 * @property {string} name
 * @property {string} split
 * @property {string} class
 * @property {string} pair
 * @property {[number, number] | null} size
 * @property {number[]} crop The part of the image that its picture shows.
 * @property {boolean} has_masks
 * @property {Box[]} boxes
 * @property {number} box_count
 * @property {string[]} rules
 * @property {boolean} has_errors
 * @property {Mark | null} mark That of the whole record.
 * @property {string} damage
 * @property {Record<string, string>} [fields]
 */

/**
 * @typedef {object} Episode
 * @property {number} steps
 * @property {Record<string, number>} cameras The number of frames of each.
 * @property {Record<string, (number | null)[][]>} plots The lines of each, with a point for `every` steps.
 * @property {number} every
 * @property {Record<string, string[]>} texts
 */

/**
 * @typedef {{rule: string, severity: string, box: number | null, message: string, symptom: string}} Finding
 * @typedef {{findings: Finding[], others: Item[], other_count: number, episode: Episode | null, not_drawn: string[]}} More
 * @typedef {Item & More} Whole
 * @typedef {{total: number, are_pairs: boolean, items: Item[]}} Page
 * @typedef {{row: number, box: number | null, position: number | null}} Found
 */

/**
 * @typedef {object} Counts Each list of numbers has one for each split.
 * @property {[string, number][]} splits
 * @property {[string, number][]} rule
 * @property {[string, number][]} mark
 * @property {[string, number[]][]} classes
 * @property {string[]} colors
 * @property {number} class_total
 * @property {{name: string, title: string, bins: string[], counts: number[][]}[]} plots
 */

/**
 * @typedef {object} State
 * @property {number} version It changes whenever a listing may have.
 * @property {string[]} paths
 * @property {string[] | null} columns Those of the table, for records without pictures.
 * @property {[number, number]} size That of a typical picture.
 * @property {number} page_size How many items to ask for at a time. Large records come in small pages.
 * @property {boolean} are_episodes
 * @property {string[]} notes
 * @property {"indexing" | "auditing" | "done" | "failed"} stage
 * @property {{doing: string, done: number, total: number}} progress
 * @property {string} failure
 * @property {number} records
 * @property {number} objects
 * @property {boolean} has_names
 * @property {boolean} has_classes
 * @property {boolean} has_masks
 * @property {string[]} rules_with_errors
 * @property {number} errors
 * @property {number} warnings
 * @property {number} marks
 * @property {string} marks_text
 * @property {string} marks_file
 */

/**
 * @typedef {object} Answers What each route gives.
 * @property {State} state
 * @property {Page} items
 * @property {Id[]} ids
 * @property {Counts} counts
 * @property {string[]} classes
 * @property {Whole} record
 * @property {Found} find
 * @property {[text: string, style: string | null][]} report
 * @property {string} command
 */

export const GONE = "The server does not answer. Saved marks are safe; start `recordkit view` again to go on.";

/** @param {string} route @param {Parameters} parameters */
export function urlOf(route, parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value !== null && value !== "");
  return `${route}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
}

/**
 * @template {keyof Answers} Route
 * @param {Route} route @param {Parameters} [parameters] @param {AbortSignal} [signal]
 * @returns {Promise<Answers[Route]>}
 */
export function get(route, parameters = {}, signal = undefined) {
  return ask(urlOf(route, parameters), { signal });
}

/**
 * @param {{items: Id[], action: string, class?: string} | {undo: number}} change
 * @returns {Promise<{undo: number}>}
 */
export function postMarks(change) {
  return ask("marks", { method: "POST", body: JSON.stringify(change) });
}

/** Throws an Error with the server's own words. @param {string} url @param {RequestInit} [options] */
export async function ask(url, options) {
  const response = await fetch(url, options).catch((error) => {
    throw isAborted(error) ? error : new Error(GONE);
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @param {unknown} error */
export function isAborted(error) {
  return error instanceof DOMException && error.name === "AbortError";
}

/** For requests of which only the latest matters: each call gives a signal, and aborts the one before. */
export function latestOnly() {
  let controller = new AbortController();
  return () => {
    controller.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
