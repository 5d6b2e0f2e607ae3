// Which applications a route selects.

/** @import { App } from "./fleet.js" */
/** @import { Route } from "./route.js" */

/** The fields that a filter must equal. */
export const SCOPES = /** @type {const} */ (["project", "cluster", "set", "shard"]);

/** @param {string} filter Of states, any of which will do. */
export const chosen = (filter) => filter.split(",").filter(Boolean);

/**
 * A test for lower-case text that has every word of a search.
 * @param {string} search
 */
export function matcher(search) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return (/** @type {string} */ text) => words.every((word) => text.includes(word));
}

/**
 * @param {App[]} apps
 * @param {Route} route
 */
export function select(apps, route) {
  const [sync, health, flags] = [chosen(route.sync), chosen(route.health), chosen(route.flag)];
  const [scopes, matches] = [SCOPES.filter((scope) => route[scope]), matcher(route.q)];
  return apps.filter(
    (app) =>
      (!sync.length || sync.includes(app.sync)) &&
      (!health.length || health.includes(app.health)) &&
      (!flags.length || app.flags.some((flag) => flags.includes(flag))) &&
      scopes.every((scope) => app[scope] === route[scope]) &&
      matches(app.text),
  );
}

/** @param {string[]} values */
export function count(values) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return counts;
}
