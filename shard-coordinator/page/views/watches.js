// The watch budgets: each cluster's, and below it those of its API groups.

import { element, line } from "../dom.js";
import { byText, counted, number } from "../format.js";
import { badge, bar } from "../status.js";
import { polledView } from "./polled.js";

/** @import { Budget, Budgets } from "../api.js" */
/** @import { Column } from "../columns.js" */
/** @typedef {Budget & {cluster: string, group?: string}} Row */

/** @param {Budget} budget */
const polled = ({ wanted, granted }) => Math.max(0, wanted - granted);

/** @param {Budget} budget */
function meter(budget) {
  const { granted, limit } = budget;
  const parts = bar([
    [polled(budget) ? "warn" : "busy", granted],
    ["free", limit - granted],
  ]);
  return element("span", "meter", element("b", {}, `${number(granted)} / ${number(limit)}`), parts);
}

/** @type {Column<Row>[]} */
const COLUMNS = [
  { title: "Cluster", width: 160, grow: 1, cell: (row) => line(row.cluster, row.group ? "faint" : "name") },
  { title: "API group", width: 180, grow: 1, cell: (row) => line(row.group ?? "all groups", row.group ? "code" : "") },
  { title: "Granted / limit", width: 220, grow: 2, cell: meter },
  { title: "Wanted", width: 90, isFigure: true, spare: 1, cell: (row) => number(row.wanted) },
  {
    title: "No watch",
    width: 150,
    cell: (row) => polled(row) > 0 && badge("Warning", `${number(polled(row))} polled`),
  },
];

export const watchesView = polledView({
  path: "watches",
  emptiness: "No shard wants a watch.",
  table: {
    label: "Watch budgets",
    columns: COLUMNS,
    key: (row) => `${row.cluster} ${row.group ?? ""}`,
    rowClass: (row) => (row.group ? "" : "total"),
  },
  read(/** @type {Budgets} */ budgets, fleet) {
    const clusters = Object.entries(budgets).map(([server, all]) => ({ ...all, cluster: fleet.clusterName(server) }));
    clusters.sort((a, b) => polled(b) - polled(a) || byText(a.cluster, b.cluster));
    const rows = clusters.flatMap(({ groups, ...total }) => {
      const parts = Object.entries(groups).map(([name, it]) => ({
        ...it,
        cluster: total.cluster,
        group: name || "core",
      }));
      return /** @type {Row[]} */ ([total, ...parts.sort((a, b) => polled(b) - polled(a))]);
    });
    const sum = (/** @type {(budget: Budget) => number} */ of) => number(clusters.reduce((all, it) => all + of(it), 0));
    const caption = `${sum((it) => it.granted)} granted and ${sum(polled)} polled, on ${counted(clusters.length, "cluster")}`;
    return { rows, caption };
  },
});
