// The application's objects, the worst first.

import { line } from "../dom.js";
import { objectName } from "../format.js";
import { badge, gravity } from "../status.js";
import { Table } from "../table.js";

/** @import { Named, Resource } from "../api.js" */
/** @import { Column } from "../columns.js" */

/** @type {Column<Named>[]} */
export const NAME_COLUMNS = [
  { title: "Kind", width: 130, grow: 1, cell: (object) => line(object.kind, "soft") },
  { title: "Name", width: 150, grow: 2, cell: (object) => line(object.name, "name") },
];

/** @param {Resource} resource */
function remarks({ health, hook, requiresPruning, syncWave }) {
  const all = [health?.message, requiresPruning && "no longer in git", hook && "hook", syncWave && `wave ${syncWave}`];
  return all.filter(Boolean).join("; ");
}

/** @type {Column<Resource>[]} */
const COLUMNS = [
  ...NAME_COLUMNS,
  { title: "Namespace", width: 110, spare: 2, cell: (resource) => line(resource.namespace, "soft") },
  { title: "Sync", width: 116, cell: (resource) => badge(resource.status) },
  { title: "Health", width: 120, cell: (resource) => badge(resource.health?.status) },
  { title: "Remarks", width: 150, grow: 3, spare: 1, cell: (resource) => line(remarks(resource), "soft") },
];

/** @param {Resource} resource */
const gravityOf = ({ status, health }) => Math.max(gravity(status), gravity(health?.status));

/** @type {import("./tab.js").CreateTab} */
export function resourcesTab() {
  const table = new Table({
    label: "Resources",
    columns: COLUMNS,
    key: objectName,
    describe: (resource) => [objectName(resource), remarks(resource)].filter(Boolean).join(": "),
  });
  return {
    element: table.element,
    show: ({ resources }) =>
      table.show(
        resources.toSorted((a, b) => gravityOf(b) - gravityOf(a)),
        "It has no resources.",
      ),
  };
}
