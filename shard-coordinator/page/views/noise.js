// The applications and objects that have caused the most refreshes lately.

import { element, line } from "../dom.js";
import { go } from "../route.js";
import { bar } from "../status.js";
import { polledView } from "./polled.js";

/** @import { Noise, Ranking } from "../api.js" */
/** @import { Column } from "../columns.js" */
/** @typedef {Noise & {name: string, highest: number}} Row */

/** @type {Column<Row>[]} */
const COLUMNS = [
  { title: "Application", width: 180, grow: 1, cell: (row) => line(row.name, "name") },
  { title: "Object", width: 160, grow: 1, spare: 1, cell: (row) => line(row.object ?? "any cause", "soft") },
  {
    title: "Score",
    width: 200,
    cell: ({ score, highest }) =>
      element(
        "span",
        "meter",
        element("b", {}, score.toFixed(1)),
        bar([
          ["busy", score],
          ["free", highest - score],
        ]),
      ),
  },
  { title: "Last cause", width: 200, grow: 3, spare: 2, cell: (row) => line(row.lastCause) },
];

export const noiseView = polledView({
  path: "noise",
  emptiness: "Nothing has been refreshed lately.",
  table: {
    label: "Noise",
    columns: COLUMNS,
    key: (row) => `${row.name} ${row.object ?? ""}`,
    describe: (row) => row.lastCause,
    open: (row) => go({ app: row.application, tab: "causes" }),
  },
  read(/** @type {Ranking} */ { applications, objects, silentShards }, fleet) {
    const all = [...applications, ...objects].sort((a, b) => b.score - a.score);
    const silence = silentShards.length ? ` · no answer from ${silentShards.join(", ")}` : "";
    return {
      rows: all.map((noise) => ({ ...noise, name: fleet.shortName(noise.application), highest: all[0]?.score ?? 1 })),
      caption: `Each refresh adds one to a score, which halves every ten minutes${silence}`,
    };
  },
});
