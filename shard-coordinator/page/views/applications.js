// Every application that passes the filters, the worst first.

import { line } from "../dom.js";
import { age, counted, number } from "../format.js";
import { go } from "../route.js";
import { badge, conditionState, gravity } from "../status.js";
import { Table } from "../table.js";

/** @import { Column } from "../columns.js" */
/** @import { App } from "../fleet.js" */
/** @import { CreateView, Scene } from "./view.js" */

/**
 * @param {string} title
 * @param {"cluster" | "namespace" | "project" | "set" | "shard"} field
 * @param {number} spare
 * @returns {Column<App>}
 */
function textColumn(title, field, spare) {
  return { title, width: 100, grow: 1, spare, cell: (app) => line(app[field], "soft"), order: (app) => app[field] };
}

/** @type {Column<App>[]} */
const COLUMNS = [
  { title: "Name", width: 210, grow: 5, cell: (app) => line(app.name, "name"), order: (app) => app.name },
  { title: "Sync", width: 116, cell: (app) => badge(app.sync), order: (app) => gravity(app.sync) },
  { title: "Health", width: 120, cell: (app) => badge(app.health), order: (app) => gravity(app.health) },
  {
    title: "Attention",
    width: 140,
    grow: 1,
    spare: 1,
    cell: (app) => badge(app.activity) || badge(conditionState(app.condition), app.condition),
    order: (app) => gravity(app.activity || conditionState(app.condition)),
  },
  { ...textColumn("Cluster", "cluster", 2), width: 140, grow: 2 },
  { ...textColumn("Namespace", "namespace", 5), width: 130, grow: 2 },
  textColumn("Project", "project", 7),
  textColumn("Set", "set", 6),
  { title: "Revision", width: 88, spare: 3, cell: (app) => line(app.revision, "code"), order: (app) => app.revision },
  textColumn("Shard", "shard", 8),
  {
    title: "Last sync",
    width: 108,
    isFigure: true,
    spare: 4,
    cell: (app) => app.finishedAt > 0 && age(new Date(app.finishedAt * 1000).toISOString()),
    order: (app) => app.finishedAt,
  },
];

/** @param {App[]} apps */
export const worstFirst = (apps) => apps.toSorted((a, b) => b.gravity - a.gravity);

/** @param {Scene} scene */
export function applicationCount({ apps, fleet }) {
  const part = apps.length < fleet.apps.length ? `${number(apps.length)} of ` : "";
  return part + counted(fleet.apps.length, "application");
}

/** @type {CreateView} */
export function applicationsView(_, caption) {
  const table = new Table({
    label: "Applications",
    columns: COLUMNS,
    key: (app) => app.key,
    open: (app) => go({ app: app.key }),
  });
  let opened = "";
  return {
    element: table.element,
    show(scene) {
      const emptiness = scene.fleet.apps.length ? "No application passes the filters." : "There are no Applications.";
      table.show(worstFirst(scene.apps), emptiness, scene.route);
      if (opened !== scene.route.app) {
        opened = scene.route.app;
        const index = table.items.findIndex((app) => app.key === opened);
        if (index >= 0) table.moveTo(index);
      }
      caption(applicationCount(scene));
    },
  };
}
