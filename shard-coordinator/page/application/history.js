// What has been deployed, the latest first.

import { line } from "../dom.js";
import { age, duration, initiator, revisions, source } from "../format.js";
import { Table } from "../table.js";

/** @type {import("../columns.js").Column<import("../api.js").Deployment>[]} */
const COLUMNS = [
  { title: "ID", width: 56, isFigure: true, cell: (entry) => String(entry.id) },
  { title: "Revision", width: 100, grow: 1, cell: (entry) => line(revisions(entry.revisions), "code") },
  { title: "Deployed", width: 104, cell: (entry) => age(entry.deployedAt) },
  {
    title: "Took",
    width: 72,
    cell: ({ startedAt, deployedAt }) => startedAt && duration(Date.parse(deployedAt) - Date.parse(startedAt)),
  },
  { title: "By", width: 110, grow: 1, cell: (entry) => line(initiator(entry.initiatedBy), "soft") },
  {
    title: "Source",
    width: 160,
    grow: 5,
    spare: 1,
    cell: (entry) => line(entry.sources.map(source).join(", "), "soft"),
  },
];

/** @type {import("./tab.js").CreateTab} */
export function historyTab() {
  const table = new Table({
    label: "History",
    columns: COLUMNS,
    key: (entry) => String(entry.id),
    describe: (entry) => [entry.deployedAt, entry.revisions.join(", "), ...entry.sources.map(source)].join("\n"),
  });
  return {
    element: table.element,
    show: ({ history }) => table.show(history.toReversed(), "It has not been deployed."),
  };
}
