// One application, beside the view: its facts above, and one tab below.

import { button, byId, element, fill, focusList } from "../dom.js";
import { poll } from "../poll.js";
import { go } from "../route.js";
import { badge, icon } from "../status.js";
import { causesTab } from "./causes.js";
import { diffTab } from "./diff.js";
import { conditions, facts } from "./facts.js";
import { historyTab } from "./history.js";
import { resourcesTab } from "./resources.js";
import { syncTab } from "./sync.js";

/** @import { Details } from "../api.js" */
/** @import { App, Fleet } from "../fleet.js" */
/** @import { Route } from "../route.js" */
/** @import { Tab } from "./tab.js" */

const FIRST_TAB = { name: "resources", title: "Resources", create: resourcesTab };

/** The first letter of each name is its key. */
export const TABS = [
  FIRST_TAB,
  { name: "diff", title: "Diff", create: diffTab },
  { name: "sync", title: "Sync", create: syncTab },
  { name: "history", title: "History", create: historyTab },
  { name: "causes", title: "Causes", create: causesTab },
];

class Panel {
  life = new AbortController();
  /** @type {App | undefined} */
  #app;
  /** @type {Details | undefined} */
  #details;
  /** @type {{kind: typeof FIRST_TAB, tab: Tab, life: AbortController} | undefined} */
  #shown;
  #path;
  #badges = element("div", "badges");
  #failure = element("p", { class: "notice bad", role: "status" });
  #summary = element("div", "summary");
  #content = element("div", "tab");
  #buttons = TABS.map(({ name, title }) => button(`Key: ${name[0]}`, () => go({ tab: name }, "replaceState"), title));

  /**
   * @param {string} key
   * @param {string} name
   */
  constructor(key, name) {
    this.key = key;
    const [namespace = "", ...rest] = key.split("/");
    this.#path = [namespace, rest.join("/")].map(encodeURIComponent).join("/");
    const close = button("Close (Esc)", () => go({ app: "", tab: "" }), icon("Degraded"));
    close.className = "tool";
    const header = element("header", {}, element("h2", {}, name), this.#badges, close);
    const tabs = element("nav", { class: "tabs", "aria-label": "Parts of the application" }, ...this.#buttons);
    fill(byId("panel"), header, this.#failure, this.#summary, tabs, this.#content);
    poll({
      path: () => `applications/${this.#path}`,
      signal: this.life.signal,
      onAnswer: (/** @type {Details} */ details) => {
        this.#details = details;
        fill(this.#failure);
        this.#describe();
        this.#shown?.tab.show(details);
      },
      onFailure: (reason) => fill(this.#failure, `Cannot load this application: ${reason}`),
    });
  }

  /**
   * @param {App | undefined} app
   * @param {string} tabName
   */
  show(app, tabName) {
    if (app !== this.#app) {
      this.#app = app;
      this.#describe();
    }
    const kind = TABS.find(({ name }) => name === tabName) ?? FIRST_TAB;
    if (this.#shown?.kind === kind) return;
    this.#shown?.life.abort();
    const life = new AbortController();
    const tab = kind.create(this.#path, AbortSignal.any([life.signal, this.life.signal]));
    this.#shown = { kind, tab, life };
    for (const [index, each] of this.#buttons.entries()) each.ariaCurrent = TABS[index] === kind ? "true" : null;
    focusList(fill(this.#content, tab.element));
    if (this.#details) tab.show(this.#details);
  }

  #describe() {
    const [app, details] = [this.#app, this.#details];
    this.#content.classList.toggle("gone", !app);
    fill(this.#badges, badge(app?.sync), badge(app?.health), badge(app?.activity));
    fill(this.#summary, app && details && conditions(details), app && facts(app, details));
  }
}

/**
 * @param {Fleet} fleet
 * @returns {(route: Route) => void} Opens, updates or closes it.
 */
export function createPanel(fleet) {
  /** @type {Panel | undefined} */
  let panel;
  return ({ app, tab }) => {
    byId("panel").hidden = !app;
    if (panel && panel.key !== app) {
      panel.life.abort();
      panel = undefined;
      fill(byId("panel"));
      focusList(byId("view"));
    }
    if (!app) return;
    panel ??= new Panel(app, fleet.shortName(app));
    panel.show(fleet.byKey.get(app), tab);
  };
}
