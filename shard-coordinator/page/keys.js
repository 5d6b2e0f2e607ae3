// The keys that work anywhere on the page. A table has its own.

import { TABS } from "./application/panel.js";
import { byId, focusList } from "./dom.js";
import { currentRoute, go, NO_FILTERS } from "./route.js";
import { toggleTheme } from "./theme.js";

const help = /** @type {HTMLDialogElement} */ (byId("help"));
const search = /** @type {HTMLInputElement} */ (byId("search"));

/**
 * @param {string} key
 * @returns {(() => void) | undefined}
 */
function actionOf(key) {
  const { app } = currentRoute();
  const tab = app && TABS.find(({ name }) => name[0] === key);
  if (tab) return () => go({ tab: tab.name }, "replaceState");
  const view = /^[1-9]$/.test(key) && byId("views").querySelectorAll("a")[Number(key) - 1];
  if (view) return () => view.click();
  if (["j", "k", "ArrowDown", "ArrowUp"].includes(key)) return () => focusList(byId(app ? "panel" : "view"));
  return {
    "/": () => {
      search.focus();
      search.select();
    },
    "?": () => help.showModal(),
    t: toggleTheme,
    x: () => go(NO_FILTERS),
    Escape: () => app && go({ app: "", tab: "" }),
  }[key];
}

export function listenToKeys() {
  byId("show-help").addEventListener("click", () => help.showModal());
  byId("close-help").addEventListener("click", () => help.close());
  document.addEventListener("keydown", (event) => {
    const { key, target, ctrlKey, metaKey, altKey } = event;
    if (event.defaultPrevented || event.isComposing || ctrlKey || metaKey || altKey || help.open) return;
    const isField = target === search || target instanceof HTMLSelectElement;
    const leavesField = key === "Escape" || (target === search && ["Enter", "ArrowDown"].includes(key));
    const action = isField ? leavesField && (() => focusList(byId("view"))) : actionOf(key);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
