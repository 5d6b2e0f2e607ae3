// A table of any length. Only the rows in sight exist, so all have one height.
//
// The focus stays on the table and names the current row, so that scrolling and updates cannot take it away.

import { fit, sorted, sortName } from "./columns.js";
import { button, element, fill } from "./dom.js";
import { FILTERS, go } from "./route.js";

/** @import { Column } from "./columns.js" */
/** @import { Route } from "./route.js" */

/**
 * @template Item
 * @typedef {object} Options
 * @property {string} label
 * @property {Column<Item>[]} columns If none has a title, there is no heading.
 * @property {(item: Item) => string} [key] Lets the current row follow its item when the order changes.
 * @property {(item: Item, target: Element) => void} [open] On a click or Enter.
 * @property {(item: Item) => string | undefined} [describe] The current row in full, shown below the table.
 * @property {(item: Item) => string} [rowClass]
 * @property {number} [rowHeight]
 * @property {() => void} [onResize]
 */

const HEADING_HEIGHT = 30;
const ROWS_OUT_OF_SIGHT = 4;
let tables = 0;

/** @template Item */
export class Table {
  /** @type {Item[]} */
  items = [];
  current = 0;
  /** @type {Column<Item>[]} */
  #columns = [];
  /** @type {Map<number, {item: Item, row: HTMLElement}>} */
  #drawn = new Map();
  #sort = "";
  #choice = "";
  #hasMoved = false;
  #id = `table${++tables}`;
  #options;
  #rowHeight;
  #heading = element("div", { class: "heading", role: "row", "aria-rowindex": "1" });
  #body = element("div", { class: "rows", role: "rowgroup" });
  #notice = element("p", { class: "notice", role: "status" }, "Loading…");
  #description = element("p", "description");

  /** @param {Options<Item>} options */
  constructor(options) {
    this.#options = options;
    this.#rowHeight = options.rowHeight ?? 30;
    this.#heading.hidden = !options.columns.some((column) => column.title);
    const attributes = { class: options.open ? "opens" : "", role: "grid", tabindex: "0", "aria-label": options.label };
    this.grid = element("div", attributes, this.#heading, this.#body);
    this.grid.style.setProperty("--row", `${this.#rowHeight}px`);
    this.element = element("div", "table", this.#notice, this.grid, this.#description);

    this.grid.addEventListener("scroll", () => this.#draw(), { passive: true });
    this.grid.addEventListener("keydown", (event) => this.#onKey(event));
    this.#body.addEventListener("click", (event) => this.#onClick(event));
    new ResizeObserver(() => this.#layOut()).observe(this.grid);
  }

  /**
   * @param {Item[]} items
   * @param {string} emptiness What to say if there are none.
   * @param {Route} [route] Has the order. With another order or other filters, the table starts from the top.
   */
  show(items, emptiness, route) {
    const [{ key, columns }, previous] = [this.#options, this.items[this.current]];
    const choice = JSON.stringify([route?.sort, ...FILTERS.map((name) => route?.[name])]);
    if (choice !== this.#choice) {
      [this.#choice, this.#sort, this.#hasMoved, this.current] = [choice, route?.sort ?? "", false, 0];
      this.grid.scrollTop = 0;
      this.#markSorted();
    }
    const followed = this.#hasMoved && previous && key?.(previous);
    this.items = sorted(items, columns, this.#sort);
    const found = followed ? this.items.findIndex((item) => key?.(item) === followed) : -1;
    this.current = found >= 0 ? found : Math.max(0, Math.min(this.current, items.length - 1));
    this.#body.style.height = `${items.length * this.#rowHeight}px`;
    this.grid.ariaRowCount = String(items.length + 1);
    this.say(items.length ? "" : emptiness);
    this.#draw();
  }

  /** @param {string} text Stands above the rows, until the next are shown. */
  say(text, tone = "") {
    this.#notice.className = `notice ${tone}`;
    if (this.#notice.textContent !== text) this.#notice.textContent = text;
  }

  /** @param {string} reason Why the rows are missing or outdated. */
  fail = (reason) => this.say(`Cannot load this: ${reason}`, "bad");

  /** @param {number} index */
  moveTo(index) {
    this.#hasMoved = true;
    this.current = Math.max(0, Math.min(index, this.items.length - 1));
    const top = this.current * this.#rowHeight;
    this.grid.scrollTop = Math.min(top, Math.max(this.grid.scrollTop, top + this.#rowHeight - this.#sight()));
    this.#draw();
  }

  #sight() {
    return this.grid.clientHeight - (this.#heading.hidden ? 0 : HEADING_HEIGHT);
  }

  #layOut() {
    const columns = fit(this.#options.columns, this.grid.clientWidth);
    const tracks = columns.map(({ width }) => `${width}px`).join(" ");
    if (tracks !== this.grid.style.getPropertyValue("--tracks")) {
      this.#columns = columns;
      this.grid.style.setProperty("--tracks", tracks);
      fill(this.#heading, ...columns.map((column) => this.#header(column)));
      this.#markSorted();
      this.#drawn.clear();
      fill(this.#body);
      this.#options.onResize?.();
    }
    this.#draw();
  }

  /** @param {Column<Item>} column */
  #header(column) {
    const name = sortName(column);
    const next = () => (this.#sort === name ? `-${name}` : this.#sort === `-${name}` ? "" : name);
    const sorter = column.order && button(`Sort by ${name}`, () => go({ sort: next() }), column.title);
    return element("div", { role: "columnheader", class: column.isFigure ? "figure" : "" }, sorter || column.title);
  }

  #markSorted() {
    for (const [index, column] of this.#columns.entries()) {
      const [name, header] = [sortName(column), this.#heading.children[index]];
      const order = this.#sort === name ? "ascending" : this.#sort === `-${name}` ? "descending" : null;
      if (header) header.ariaSort = column.order ? order : null;
    }
  }

  #draw() {
    const first = Math.max(0, Math.floor(this.grid.scrollTop / this.#rowHeight) - ROWS_OUT_OF_SIGHT);
    const end = first + Math.ceil(this.grid.clientHeight / this.#rowHeight) + 2 * ROWS_OUT_OF_SIGHT;
    for (const [index, { item, row }] of this.#drawn) {
      if (index >= first && index < end && item === this.items[index]) continue;
      row.remove();
      this.#drawn.delete(index);
    }
    /** @type {HTMLElement | undefined} */
    let above;
    for (const [offset, item] of this.items.slice(first, end).entries()) {
      const index = first + offset;
      const row = this.#drawn.get(index)?.row ?? this.#row(item, index);
      if (!row.parentNode) this.#body.insertBefore(row, above ? above.nextSibling : this.#body.firstChild);
      row.ariaSelected = String(index === this.current);
      this.#drawn.set(index, { item, row });
      above = row;
    }
    this.grid.setAttribute("aria-activedescendant", this.#drawn.get(this.current)?.row.id ?? "");
    const item = this.items[this.current];
    const description = (item && this.#options.describe?.(item)) ?? "";
    if (this.#description.textContent !== description) this.#description.textContent = description;
  }

  /**
   * @param {Item} item
   * @param {number} index
   */
  #row(item, index) {
    const cells = this.#columns.map(({ cell, width, isFigure }) =>
      element("div", { role: "gridcell", class: isFigure ? "figure" : "" }, cell(item, width)),
    );
    const attributes = { id: `${this.#id}-${index}`, role: "row", class: this.#options.rowClass?.(item) ?? "" };
    const row = element("div", attributes, ...cells);
    row.ariaRowIndex = String(index + 2);
    row.style.top = `${index * this.#rowHeight}px`;
    return row;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.target !== this.grid || event.ctrlKey || event.metaKey || event.altKey) return;
    const page = Math.floor(this.#sight() / this.#rowHeight);
    /** @type {Record<string, number>} */
    const steps = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: page, PageUp: -page, End: 1e9, Home: -1e9 };
    const step = steps[event.key];
    if (step) this.moveTo(this.current + step);
    else if (event.key === "Enter") this.#open(this.current, this.grid);
    else return;
    event.preventDefault();
  }

  /** @param {MouseEvent} event */
  #onClick({ clientY, target }) {
    const index = Math.floor((clientY - this.#body.getBoundingClientRect().top) / this.#rowHeight);
    if (target instanceof Element) this.#open(index, target);
  }

  /**
   * @param {number} index
   * @param {Element} target
   */
  #open(index, target) {
    const item = this.items[index];
    this.moveTo(index);
    if (item) this.#options.open?.(item, target);
  }
}
