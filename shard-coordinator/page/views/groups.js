// The fleet by cluster or by set: one row for each, with a tile for each application.

import { element, line } from "../dom.js";
import { count } from "../filters.js";
import { NO_CLUSTER, NO_SET } from "../fleet.js";
import { byText, counted, number } from "../format.js";
import { FILTERS, go } from "../route.js";
import { gravity, HEALTH_STATES, icon, labelOf, SYNC_STATES, tally, toneOf } from "../status.js";
import { Table } from "../table.js";
import { applicationCount, worstFirst } from "./applications.js";

/** @import { Column } from "../columns.js" */
/** @import { App, Fleet } from "../fleet.js" */
/** @import { CreateView } from "./view.js" */
/** @typedef {{name: string, apps: App[], problem: string, gravity: number, opened: string}} Group */

const TILE_PITCH = 19;
const MOST_TILES = 60;
/** For the cell's padding and the figure of what is left out. */
const TILE_MARGIN = 70;

/**
 * @param {App} app
 * @param {string} opened The key of the application in the panel.
 */
function tile(app, opened) {
  const isWell = app.gravity === 0;
  const hidesSync = app.sync === "OutOfSync" && app.worst !== app.sync;
  const marks = [isWell && "well", hidesSync && "differs", app.key === opened && "opened"];
  const attributes = {
    class: ["tile", toneOf(app.worst), ...marks.filter(Boolean)].join(" "),
    title: `${app.name}\n${[app.sync, app.health, ...app.flags].map(labelOf).join(", ")}`,
    "data-app": app.key,
  };
  return element("span", attributes, !isWell && icon(app.worst));
}

/**
 * @param {Group} group
 * @param {number} width
 */
function tiles({ apps, opened }, width) {
  const room = Math.min(MOST_TILES, Math.floor((width - TILE_MARGIN) / TILE_PITCH));
  const rest = apps.length > room && element("span", "rest-of", `+${number(apps.length - room)}`);
  const worst = worstFirst(apps).slice(0, room);
  return element("span", { class: "tiles", "aria-hidden": "true" }, ...worst.map((app) => tile(app, opened)), rest);
}

/**
 * @param {string} title
 * @param {"sync" | "health"} field
 * @param {string[]} states
 * @param {number} width
 * @returns {Column<Group>}
 */
function stateColumn(title, field, states, width) {
  return {
    title,
    width,
    spare: 1,
    cell: ({ apps }) => tally(states, count(apps.map((app) => app[field]))),
    order: ({ apps }) => apps.filter((app) => gravity(app[field])).length,
  };
}

/** @param {Group} group */
function shardsOf({ apps }) {
  const shards = [...new Set(apps.map((app) => app.shard))].filter(Boolean);
  return shards.length > 1 ? counted(shards.length, "shard") : (shards[0] ?? "");
}

/**
 * @param {"cluster" | "set"} scope
 * @param {string} title
 * @param {(fleet: Fleet) => Map<string, string>} known The groups that exist even if empty, each with its problem.
 * @returns {CreateView}
 */
function groupsView(scope, title, known) {
  /** @type {Column<Group>[]} */
  const columns = [
    {
      title,
      width: 170,
      grow: 1,
      cell: ({ name, problem }) => element("span", "badge", !!problem && icon("Error"), line(name, "name")),
      order: (group) => group.name,
    },
    {
      title: "Apps",
      width: 68,
      isFigure: true,
      cell: ({ apps }) => number(apps.length),
      order: (it) => it.apps.length,
    },
    {
      title: "Applications, worst first",
      width: 260,
      grow: 7,
      cell: (group, width) => (group.problem && !group.apps.length ? line(group.problem, "soft") : tiles(group, width)),
    },
    stateColumn("Sync", "sync", SYNC_STATES, 160),
    stateColumn("Health", "health", HEALTH_STATES, 240),
    { title: "Shard", width: 110, spare: 2, cell: (group) => line(shardsOf(group), "soft") },
  ];
  return (_, caption) => {
    const table = new Table({
      label: `${title}s`,
      columns,
      rowHeight: 32,
      key: (group) => group.name,
      describe: (group) => group.problem,
      open(group, target) {
        const app = target.closest("[data-app]")?.getAttribute("data-app");
        go(app ? { app } : { view: "applications", [scope]: group.name, sort: "" });
      },
    });
    return {
      element: table.element,
      show(scene) {
        const [problems, members] = [known(scene.fleet), Map.groupBy(scene.apps, (app) => app[scope])];
        const isFiltered = FILTERS.some((name) => scene.route[name]);
        const groups = [...new Set([...members.keys(), ...(isFiltered ? [] : problems.keys())])].map((name) => {
          const [apps, problem] = [members.get(name) ?? [], problems.get(name) ?? ""];
          const least = problem ? gravity("Error") : apps.length ? 0 : -1;
          const worst = apps.reduce((worst, app) => Math.max(worst, app.gravity), least);
          return { name, apps, problem, gravity: worst, opened: scene.route.app };
        });
        groups.sort((a, b) => b.gravity - a.gravity || byText(a.name, b.name));
        table.show(groups, isFiltered ? "No application passes the filters." : `There are no ${scope}s.`, scene.route);
        const real = groups.filter(({ name }) => name !== NO_SET && name !== NO_CLUSTER);
        caption(`${counted(real.length, scope)} · ${applicationCount(scene)}`);
      },
    };
  };
}

export const clustersView = groupsView(
  "cluster",
  "Cluster",
  (fleet) => new Map([...fleet.clusters.values()].map((name) => [name, ""])),
);

export const setsView = groupsView("set", "Set", (fleet) => fleet.sets);
