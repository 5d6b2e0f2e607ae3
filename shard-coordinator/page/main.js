// Keeps the fleet current, and shows the part of it that the URL asks for.

import { createPanel } from "./application/panel.js";
import { byId, element, fill, focusList } from "./dom.js";
import { select } from "./filters.js";
import { Fleet } from "./fleet.js";
import { updateAges } from "./format.js";
import { listenToKeys } from "./keys.js";
import { poll } from "./poll.js";
import { currentRoute, link } from "./route.js";
import { restoreTheme, toggleTheme } from "./theme.js";
import { createToolbar } from "./toolbar.js";
import { applicationsView } from "./views/applications.js";
import { clustersView, setsView } from "./views/groups.js";
import { noiseView } from "./views/noise.js";
import { shardsView } from "./views/shards.js";
import { watchesView } from "./views/watches.js";

/** @import { Listing } from "./api.js" */
/** @import { View } from "./views/view.js" */

const HOME = { name: "", title: "Clusters", create: clustersView, listsApplications: true };
const VIEWS = [
  HOME,
  { name: "sets", title: "Sets", create: setsView, listsApplications: true },
  { name: "applications", title: "Applications", create: applicationsView, listsApplications: true },
  { name: "shards", title: "Shards", create: shardsView, listsApplications: false },
  { name: "watches", title: "Watches", create: watchesView, listsApplications: false },
  { name: "noise", title: "Noise", create: noiseView, listsApplications: false },
];

const fleet = new Fleet();
const updateToolbar = createToolbar(fleet);
const updatePanel = createPanel(fleet);
const tabs = VIEWS.map((kind) => ({ kind, anchor: byId("views").appendChild(element("a", {}, kind.title)) }));

/** @type {{kind: typeof HOME, view: View, life: AbortController} | undefined} */
let shown;

/** @param {typeof HOME} kind */
function open(kind) {
  shown?.life.abort();
  const life = new AbortController();
  fill(byId("title"), kind.title);
  fill(byId("caption"));
  const view = kind.create(life.signal, (text) => fill(byId("caption"), text));
  focusList(fill(byId("view"), view.element));
  return { kind, view, life };
}

function render() {
  const route = currentRoute();
  const kind = VIEWS.find(({ name }) => name === route.view) ?? HOME;
  if (shown?.kind !== kind) shown = open(kind);
  for (const tab of tabs) {
    tab.anchor.href = link({ view: tab.kind.name, sort: "", app: "", tab: "" });
    tab.anchor.ariaCurrent = tab.kind === kind ? "page" : null;
  }
  document.title = `${route.app ? fleet.shortName(route.app) : kind.title} · Argosy`;
  updateToolbar(route, kind.listsApplications);
  if (!fleet.cursor) return;
  shown.view.show({ fleet, route, apps: select(fleet.apps, route) });
  updatePanel(route);
}

/** @param {Listing} listing */
function troubleOf({ stale, absentShards }) {
  if (stale) return "The coordinator is reading the control cluster anew. This is its last known state.";
  if (!absentShards.length) return "";
  return `Not running: ${absentShards.join(", ")}. Until a shard takes over, their applications keep their last status.`;
}

/** @param {string} trouble Why what is shown may be outdated, or nothing. */
function report(trouble) {
  if (byId("trouble").textContent !== trouble) fill(byId("trouble"), trouble);
  fill(byId("pulse"), trouble ? "Outdated" : "Live").className = trouble ? "warn" : "good";
}

restoreTheme();
byId("theme").addEventListener("click", toggleTheme);
listenToKeys();
addEventListener("popstate", render);
setInterval(updateAges, 5000);
render();
poll({
  path: () => `fleet?since=${encodeURIComponent(fleet.cursor)}`,
  signal: new AbortController().signal,
  onAnswer(/** @type {Listing} */ listing) {
    report(troubleOf(listing));
    if (listing.cursor === fleet.cursor) return;
    fleet.apply(listing);
    render();
  },
  onFailure: (reason) => report(`Not updating: ${reason}. Trying again.`),
});
