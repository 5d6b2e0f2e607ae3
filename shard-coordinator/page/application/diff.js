// What a sync would change. A diff costs its shard requests to the cluster, so it is fetched anew only for a reason.

import { button, element, fill } from "../dom.js";
import { counted, number, revisions } from "../format.js";
import { poll } from "../poll.js";
import { badge } from "../status.js";
import { Table } from "../table.js";
import { followRefreshes } from "./causes.js";
import { diffLines } from "./diff-lines.js";

/** @import { Diff, ObjectDiff } from "../api.js" */
/** @import { Line } from "./diff-lines.js" */

const ROW_HEIGHT = 20;
/** The two numbers, the sign and the padding. */
const GUTTER = 124;
/** At 12 px, no common monospace font is wider. */
const CHARACTER_WIDTH = 7.3;

/** @param {Line} line */
function cell(line) {
  if (line.kind === "object") return element("span", "object-name", badge(line.mark), element("b", "line", line.text));
  const numbers = [line.old, line.new].map((figure) => element("i", {}, figure?.toString()));
  return element("span", "source", ...numbers, element("span", "sign", line.mark), element("span", {}, line.text));
}

/**
 * Does nothing the first time, which brings the state of things and no news.
 * @param {() => void} action
 */
function fromSecondCall(action) {
  let calls = 0;
  return () => void (calls++ && action());
}

/** @type {import("./tab.js").CreateTab} */
export function diffTab(path, signal) {
  /** @type {ObjectDiff[] | undefined} */
  let changed;
  let failure = "";
  const draw = () => {
    const room = Math.max(20, Math.floor((table.grid.clientWidth - GUTTER) / CHARACTER_WIDTH));
    if (changed) table.show(diffLines(changed, room), "The cluster matches the manifests.");
    if (failure) table.fail(failure);
  };
  /** @type {Table<Line>} */
  const table = new Table({
    label: "Diff",
    columns: [{ title: "", width: 200, grow: 1, cell }],
    rowHeight: ROW_HEIGHT,
    rowClass: (line) => line.kind,
    onResize: draw,
  });

  const jump = (/** @type {1 | -1} */ direction) => {
    let index = table.current + direction;
    while (table.items[index] && table.items[index]?.kind !== "object") index += direction;
    if (!table.items[index]) return;
    table.grid.scrollTop = index * ROW_HEIGHT;
    table.moveTo(index);
  };
  const caption = element("span", "line soft");
  const steps = [button("Key: p", () => jump(-1), "Previous object"), button("Key: n", () => jump(1), "Next object")];
  for (const step of steps) step.hidden = true;
  const made = element("div", "stack diff", element("div", "strip", caption, ...steps), table.element);
  made.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
    if (!ctrlKey && !metaKey && (key === "n" || key === "p")) jump(key === "n" ? 1 : -1);
  });

  const reload = poll({
    path: () => `diff/${path}`,
    signal,
    interval: Infinity,
    timeout: 70000,
    onAnswer(/** @type {Diff} */ diff) {
      failure = "";
      changed = diff.objects.filter((object) => object.verdict !== "equal");
      const share = `${number(changed.length)} of ${counted(diff.objects.length, "object")}`;
      fill(caption, `A sync to ${revisions(diff.revisions)} would touch ${share}`);
      for (const step of steps) step.hidden = changed.length < 2;
      draw();
    },
    onFailure(reason) {
      failure = reason;
      table.fail(reason);
    },
  });
  followRefreshes(path, signal, fromSecondCall(reload), () => {});
  return { element: made, show: fromSecondCall(reload) };
}
