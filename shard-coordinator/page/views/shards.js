// The shards, each with its load, its watches and its slots.

import { element, line } from "../dom.js";
import { counted, number } from "../format.js";
import { go, NO_FILTERS } from "../route.js";
import { badge, bar } from "../status.js";
import { polledView } from "./polled.js";

/** @import { Overview, Shard, Slot } from "../api.js" */
/** @import { Column } from "../columns.js" */
/** @import { Fleet } from "../fleet.js" */
/** @typedef {Shard & {heaviest: number, holds: string}} Row */

/**
 * @param {string} title
 * @param {"granted" | "polled"} field
 * @returns {Column<Row>}
 */
function watchColumn(title, field) {
  const sum = (/** @type {Row} */ row) => (row.watches ?? []).reduce((total, watches) => total + watches[field], 0);
  return {
    title,
    width: 88,
    isFigure: true,
    spare: 2,
    cell: (row) => (row.watches ? number(sum(row)) : "?"),
    order: sum,
  };
}

/** @param {Shard} shard */
function state({ member, slots }) {
  if (!member) return badge("Degraded", "Gone");
  return slots.some((slot) => slot.waitingFor) ? badge("Progressing", "Taking over") : badge("Synced", "Ready");
}

/**
 * @param {Slot} slot
 * @param {Fleet} fleet
 */
function describeSlot({ cluster, range, waitingFor }, fleet) {
  const part = range === "all" ? "" : ` [${range}]`;
  return `${fleet.clusterName(cluster)}${part}${waitingFor ? ` (waits for ${waitingFor})` : ""}`;
}

/** @type {Column<Row>[]} */
const COLUMNS = [
  { title: "Shard", width: 150, grow: 1, cell: (row) => line(row.id, "name"), order: (row) => row.id },
  { title: "State", width: 120, cell: state },
  { title: "Address", width: 160, spare: 3, cell: (row) => line(row.address, "code") },
  {
    title: "Load",
    width: 200,
    grow: 1,
    cell: ({ applications, heaviest }) =>
      element(
        "span",
        "meter",
        element("b", {}, number(applications)),
        bar([
          ["busy", applications],
          ["free", heaviest - applications],
        ]),
      ),
    order: (row) => row.applications,
  },
  watchColumn("Watches", "granted"),
  watchColumn("Polled", "polled"),
  {
    title: "Slots",
    width: 72,
    isFigure: true,
    cell: (row) => number(row.slots.length),
    order: (row) => row.slots.length,
  },
  { title: "Holds", width: 160, grow: 4, spare: 1, cell: (row) => line(row.holds, "soft") },
];

export const shardsView = polledView({
  path: "shards",
  emptiness: "No shard is running.",
  table: {
    label: "Shards",
    columns: COLUMNS,
    rowHeight: 36,
    key: (row) => `${row.id} ${row.holds}`,
    describe: (row) => row.holds && `${row.id} holds ${row.holds}`,
    open: (row) => go({ ...NO_FILTERS, view: "applications", shard: row.id, sort: "" }),
  },
  read(/** @type {Overview} */ { shards, leader, epoch }, fleet) {
    const heaviest = Math.max(1, ...shards.map((shard) => shard.applications));
    const holds = (/** @type {Shard} */ shard) => shard.slots.map((slot) => describeSlot(slot, fleet)).join(", ");
    return {
      rows: shards.map((shard) => ({ ...shard, heaviest, holds: holds(shard) })),
      caption: `${counted(shards.length, "shard")} · ${leader ? `leader ${leader}` : "no leader"} · epoch ${epoch ?? "none"}`,
    };
  },
});
