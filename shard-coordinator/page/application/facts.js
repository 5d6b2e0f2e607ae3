// What an application is, and what is wrong with it.

import { button, element } from "../dom.js";
import { source } from "../format.js";
import { go, NO_FILTERS } from "../route.js";
import { badge, conditionState, toneOf } from "../status.js";

/** @import { Details } from "../api.js" */
/** @import { Child } from "../dom.js" */
/** @import { App } from "../fleet.js" */

const MOST_CONDITIONS = 20;

/** @param {[term: string, value: Child, className?: string][]} entries Those with no value are left out. */
export function factList(entries) {
  const pairs = entries.map(
    ([term, value, className = ""]) =>
      value && element("div", className, element("dt", {}, term), element("dd", {}, value)),
  );
  return element("dl", "facts", ...pairs);
}

/** @param {Details} details */
function policy({ automated }) {
  if (!automated) return "manual";
  return ["automated", automated.prune && "prune", automated.selfHeal && "self-heal"].filter(Boolean).join(", ");
}

/**
 * @param {App} app
 * @param {Details | undefined} details
 */
export function facts(app, details) {
  /** @param {"cluster" | "project" | "set" | "shard"} scope */
  const peers = (scope) => {
    const list = () => go({ ...NO_FILTERS, view: "applications", sort: "", [scope]: app[scope] });
    return app[scope] && button(`List the applications of this ${scope}`, list, app[scope]);
  };
  const labels = Object.entries(details?.labels ?? {}).map(([name, value]) => `${name}=${value}`);
  return factList([
    ["Cluster", peers("cluster")],
    ["Namespace", app.namespace || "(none)"],
    ["Project", peers("project")],
    ["Set", peers("set")],
    ["Shard", peers("shard") || "none: skipped, or being moved"],
    ["Revision", app.revision && element("span", "code", app.revision)],
    ["Policy", details && policy(details), "double"],
    ["Source", details?.sources.map(source).join("\n"), "wide"],
    ["Labels", labels.join(", "), "wide"],
  ]);
}

/** @param {Details} details */
export function conditions({ conditions, malformed }) {
  const all = malformed ? [{ type: "MalformedError", message: malformed }, ...conditions] : conditions;
  const items = all.slice(0, MOST_CONDITIONS).map(({ type, message }) => {
    const state = conditionState(type);
    return element("li", toneOf(state), badge(state, type), element("span", {}, message));
  });
  const rest = all.length > MOST_CONDITIONS && element("li", "mute", `and ${all.length - MOST_CONDITIONS} more`);
  return all.length > 0 && element("ul", "conditions", ...items, rest);
}
