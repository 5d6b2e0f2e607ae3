// The fleet's totals, which are also its filters.

import { button, byId, element, fill } from "./dom.js";
import { chosen, count, SCOPES, select } from "./filters.js";
import { byText, number } from "./format.js";
import { currentRoute, FILTERS, go, NO_FILTERS } from "./route.js";
import { bar, HEALTH_STATES, icon, labelOf, SYNC_STATES, toneOf } from "./status.js";

/** @import { App, Fleet } from "./fleet.js" */
/** @import { Route } from "./route.js" */

const FLAGS = ["Syncing", "Deleting", "Failed", "Error", "Warning", "Unowned"];

/**
 * @param {string} title
 * @param {"sync" | "health" | "flag"} filter
 * @param {string[]} states
 * @param {(app: App) => string | string[]} statesOf
 */
function createFacet(title, filter, states, statesOf) {
  const chips = states.map((state) => {
    const figure = element("b");
    const toggle = () => {
      const before = chosen(currentRoute()[filter]);
      go({ [filter]: states.filter((other) => before.includes(other) !== (other === state)).join(",") });
    };
    const label = element("span", {}, icon(state), labelOf(state));
    return { state, figure, chip: button(`Filter by ${labelOf(state)}`, toggle, figure, label) };
  });
  const shares = element("div");
  const heading = element("div", "facet-heading", element("h2", {}, title), shares);
  const buttons = element("div", "chips", ...chips.map(({ chip }) => chip));
  byId("facets").append(element("section", { class: "facet", "aria-label": title }, heading, buttons));

  return (/** @type {Fleet} */ fleet, /** @type {Route} */ route) => {
    // Without its own filter, each figure says what choosing it would add.
    const apps = select(fleet.apps, { ...route, [filter]: "" });
    const counts = count(apps.flatMap(statesOf));
    if (filter !== "flag") fill(shares, bar(states.map((state) => [toneOf(state), counts.get(state) ?? 0])));
    for (const { state, figure, chip } of chips) {
      figure.textContent = number(counts.get(state) ?? 0);
      chip.className = counts.has(state) ? "" : "none";
      chip.ariaPressed = String(chosen(route[filter]).includes(state));
    }
  };
}

/**
 * There may be thousands of choices, so they are listed only while the menu has the focus.
 * @param {(typeof SCOPES)[number]} scope
 * @param {Fleet} fleet
 */
function createMenu(scope, fleet) {
  const menu = element("select", { "aria-label": `Filter by ${scope}` });
  const offer = (/** @type {string[]} */ values) => {
    const value = currentRoute()[scope];
    const options = [...new Set([value, ...values])].filter(Boolean).sort(byText);
    fill(menu, new Option(`All ${scope}s`, ""), ...options.map((option) => new Option(option, option)));
    menu.value = value;
  };
  menu.addEventListener("focus", () => offer(fleet.apps.map((app) => app[scope])));
  menu.addEventListener("blur", () => offer([]));
  menu.addEventListener("change", () => go({ [scope]: menu.value }));
  byId("menus").append(menu);

  return (/** @type {Route} */ route) => {
    if (!menu.length || menu.value !== route[scope]) offer([]);
    menu.classList.toggle("chosen", !!route[scope]);
  };
}

/**
 * @param {Fleet} fleet
 * @returns {(route: Route, listsApplications: boolean) => void} Updates it.
 */
export function createToolbar(fleet) {
  const facets = [
    createFacet("Sync", "sync", SYNC_STATES, (app) => app.sync),
    createFacet("Health", "health", HEALTH_STATES, (app) => app.health),
    createFacet("Attention", "flag", FLAGS, (app) => app.flags),
  ];
  const menus = SCOPES.map((scope) => createMenu(scope, fleet));
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  // Browsers refuse a page that rewrites its history too often, so fast typing makes one step.
  let typing = 0;
  const commit = () => {
    clearTimeout(typing);
    typing = 0;
    if (search.value !== currentRoute().q) go({ q: search.value }, "replaceState");
  };
  search.addEventListener("input", () => {
    typing ||= setTimeout(commit, 100);
  });
  search.addEventListener("blur", commit);
  byId("clear").addEventListener("click", () => go(NO_FILTERS));

  return (route, listsApplications) => {
    if (!typing && search.value !== route.q) search.value = route.q;
    byId("facets").hidden = byId("menus").hidden = !listsApplications;
    byId("clear").hidden = !(listsApplications ? FILTERS.some((name) => route[name]) : route.q);
    if (!listsApplications) return;
    for (const update of facets) update(fleet, route);
    for (const update of menus) update(route);
  };
}
