// Why the application was refreshed, the latest time first.

import { line } from "../dom.js";
import { age } from "../format.js";
import { poll } from "../poll.js";
import { Table } from "../table.js";

/** @import { Refresh } from "../api.js" */

/** @type {import("../columns.js").Column<Refresh>[]} */
const COLUMNS = [
  { title: "When", width: 104, cell: (refresh) => age(refresh.time) },
  { title: "Cause", width: 200, grow: 4, cell: (refresh) => line(refresh.causes.join("; ")) },
  { title: "Outcome", width: 170, grow: 1, cell: (refresh) => line(refresh.outcome, "soft") },
];

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {(refreshes: Refresh[]) => void} onAnswer
 * @param {(reason: string) => void} onFailure
 */
export function followRefreshes(path, signal, onAnswer, onFailure) {
  poll({ path: () => `refreshes/${path}`, signal, interval: 4000, onAnswer, onFailure });
}

/** @type {import("./tab.js").CreateTab} */
export function causesTab(path, signal) {
  const table = new Table({
    label: "Causes",
    columns: COLUMNS,
    describe: ({ time, shard, outcome, causes }) => [`${time} on ${shard}: ${outcome}`, ...causes].join("\n"),
  });
  followRefreshes(path, signal, (all) => table.show(all.toReversed(), "It has not been refreshed."), table.fail);
  return { element: table.element, show() {} };
}
