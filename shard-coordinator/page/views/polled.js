// A view of something other than applications, which asks a route of its own while it is open.

import { matcher } from "../filters.js";
import { poll } from "../poll.js";
import { Table } from "../table.js";

/** @import { Fleet } from "../fleet.js" */
/** @import { CreateView, Scene } from "./view.js" */

/**
 * @template Answer, Row
 * @param {object} options
 * @param {string} options.path
 * @param {import("../table.js").Options<Row> & {key: (row: Row) => string}} options.table The key is what is searched.
 * @param {(answer: Answer, fleet: Fleet) => {rows: Row[], caption: string}} options.read
 * @param {string} options.emptiness
 * @returns {CreateView}
 */
export function polledView({ path, table: options, read, emptiness }) {
  return (signal, caption) => {
    const table = new Table(options);
    /** @type {{answer?: Answer, scene?: Scene, failure?: string}} */
    let known = {};
    const update = (/** @type {typeof known} */ news) => {
      known = { ...known, ...news };
      const { answer, scene, failure } = known;
      if (answer && scene) {
        const [content, matches] = [read(answer, scene.fleet), matcher(scene.route.q)];
        const rows = content.rows.filter((row) => matches(options.key(row).toLowerCase()));
        table.show(rows, content.rows.length ? "Nothing matches the search." : emptiness, scene.route);
        caption(content.caption);
      }
      if (failure) table.fail(failure);
    };
    poll({
      path: () => path,
      signal,
      interval: 4000,
      onAnswer: (/** @type {Answer} */ answer) => update({ answer, failure: "" }),
      onFailure: (failure) => update({ failure }),
    });
    return { element: table.element, show: (scene) => update({ scene }) };
  };
}
