// The sync that is running, or else the last one.

import { element, fill, line } from "../dom.js";
import { age, duration, initiator, objectName, revisions } from "../format.js";
import { badge } from "../status.js";
import { Table } from "../table.js";
import { factList } from "./facts.js";
import { NAME_COLUMNS } from "./resources.js";

/** @import { Operation, Result } from "../api.js" */
/** @import { Column } from "../columns.js" */

/** @param {Result} result An object that was applied may still be awaited, or may have failed since. */
function outcome({ status, hookType, hookPhase }) {
  return hookType || (status === "Synced" && hookPhase !== "Succeeded") ? (hookPhase ?? status) : status;
}

/** @type {Column<Result>[]} */
const COLUMNS = [
  {
    title: "Phase",
    width: 116,
    spare: 1,
    cell: (it) => line(it.hookType ? `${it.hookType} hook` : it.syncPhase, "soft"),
  },
  ...NAME_COLUMNS,
  { title: "Result", width: 116, cell: (result) => badge(outcome(result)) },
  { title: "Message", width: 150, grow: 4, spare: 2, cell: (result) => line(result.message, "soft") },
];

/** @param {Operation} operation */
function progress({ phase, message, startedAt, finishedAt, retryCount, dryRun, ...operation }) {
  const state = [phase, dryRun && "dry run", retryCount && `retry ${retryCount}`];
  const took = finishedAt && `, took ${duration(Date.parse(finishedAt) - Date.parse(startedAt))}`;
  return factList([
    ["State", badge(phase, state.filter(Boolean).join(", "))],
    ["Started", element("span", {}, age(startedAt), took)],
    ["By", initiator(operation.initiatedBy)],
    ["Revision", revisions(operation.revisions) && element("span", "code", revisions(operation.revisions))],
    ["Message", message, "wide"],
  ]);
}

/** @type {import("./tab.js").CreateTab} */
export function syncTab() {
  const summary = element("div", "summary");
  const table = new Table({
    label: "Results of the sync",
    columns: COLUMNS,
    key: (result) => `${result.syncPhase} ${objectName(result)}`,
    describe: (result) => [objectName(result), result.message].filter(Boolean).join(": "),
  });
  return {
    element: element("div", "stack", summary, table.element),
    show({ operation, requested }) {
      const waits = requested && (!operation || !!operation.finishedAt);
      fill(
        summary,
        waits && badge("Syncing", "A sync is requested, and has not started"),
        operation && progress(operation),
      );
      table.show(operation?.resources ?? [], operation ? "No object has a result." : "It has not been synced.");
    },
  };
}
