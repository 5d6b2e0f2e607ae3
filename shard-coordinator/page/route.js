// All that the reader has chosen lives in the URL's fragment, so that any sight can be linked to.

export const FILTERS = /** @type {const} */ (["q", "sync", "health", "flag", "project", "cluster", "set", "shard"]);
const FIELDS = /** @type {const} */ (["view", ...FILTERS, "sort", "app", "tab"]);

/** @typedef {Record<(typeof FIELDS)[number], string>} Route An empty field is left out of the URL. */

/** @type {Partial<Route>} */
export const NO_FILTERS = Object.fromEntries(FILTERS.map((name) => [name, ""]));

export function currentRoute() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  return /** @type {Route} */ (Object.fromEntries(FIELDS.map((name) => [name, parameters.get(name) ?? ""])));
}

/** @param {Partial<Route>} changes */
export function link(changes) {
  const fields = Object.entries({ ...currentRoute(), ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(fields).toString().replaceAll("%2F", "/").replaceAll("%2C", ",")}`;
}

/**
 * @param {Partial<Route>} changes
 * @param {"pushState" | "replaceState"} step
 */
export function go(changes, step = "pushState") {
  history[step](null, "", link(changes));
  dispatchEvent(new Event("popstate"));
}
