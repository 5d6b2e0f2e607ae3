// A table's columns: which of them fit, and how they order the rows.

import { byText } from "./format.js";

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} title
 * @property {number} width What it needs, in pixels.
 * @property {(item: Item, width: number) => import("./dom.js").Child} cell
 * @property {number} [grow] Its share of the room that is left, or is lacking.
 * @property {boolean} [isFigure]
 * @property {number} [spare] Where room is short, the column with the highest goes first. Those with none stay.
 * @property {(item: Item) => string | number} [order] Makes it sortable. Text rises first, and figures fall.
 */

/**
 * The columns to show, with their final widths.
 * @template Item
 * @param {Column<Item>[]} columns
 * @param {number} room
 */
export function fit(columns, room) {
  let kept = columns;
  const left = () => room - kept.reduce((sum, column) => sum + column.width, 0);
  for (const column of columns.filter(({ spare }) => spare).sort((a, b) => (b.spare ?? 0) - (a.spare ?? 0))) {
    if (left() < 0) kept = kept.filter((other) => other !== column);
  }
  const share = left() / (kept.reduce((sum, column) => sum + (column.grow ?? 0), 0) || 1);
  return kept.map(({ width, grow = 0, ...column }) => ({
    ...column,
    width: Math.floor(Math.max(width / 2, width + share * grow)),
  }));
}

/** @param {{title: string}} column Its name in a route's `sort`, where a leading `-` reverses the order. */
export const sortName = ({ title }) => title.toLowerCase();

/**
 * @template Item
 * @param {Item[]} items
 * @param {Column<Item>[]} columns
 * @param {string} sort
 */
export function sorted(items, columns, sort) {
  const order = columns.find((column) => sortName(column) === sort.replace(/^-/, ""))?.order;
  if (!order) return items;
  const direction = sort.startsWith("-") ? -1 : 1;
  return items.toSorted((first, second) => {
    const [a, b] = [order(first), order(second)];
    return a === b ? 0 : direction * (typeof a === "number" ? Number(b) - a : byText(a, String(b)));
  });
}
