// A diff as rows of one line each.

import { counted, objectName } from "../format.js";

/**
 * @typedef {object} Line
 * @property {"object" | "gap" | "note" | "added" | "removed" | "same"} kind
 * @property {string} text
 * @property {string} [mark] An object's verdict, or the sign of a line's first row.
 * @property {number} [old]
 * @property {number} [new]
 */

/**
 * @param {string} text
 * @param {number} room In characters.
 */
function wrap(text, room) {
  // From here on, a character may be twice as wide.
  const most = /[\u1100-\uffff]/.test(text) ? room >> 1 : room;
  return text.length <= most ? [text] : (text.match(new RegExp(`.{1,${most}}`, "gsu")) ?? []);
}

/**
 * @param {import("../api.js").ObjectDiff[]} objects
 * @param {number} room
 */
export function diffLines(objects, room) {
  /** @type {Line[]} */
  const lines = [];
  const add = (/** @type {Line} */ line) => {
    for (const [index, text] of wrap(line.text, room).entries()) {
      lines.push(index ? { kind: line.kind, text } : { ...line, text });
    }
  };
  for (const object of objects) {
    lines.push({ kind: "object", text: objectName(object), mark: object.verdict });
    if (object.note) add({ kind: "note", text: object.note.replace(/\s+/g, " ") });
    for (const [index, hunk] of object.hunks.entries()) {
      if (index) lines.push({ kind: "gap", text: "⋯" });
      let [before, after] = [hunk.oldStart, hunk.newStart];
      for (const line of hunk.lines) {
        const [mark, text] = [line.charAt(0), line.slice(1)];
        if (mark === "+") add({ kind: "added", mark, text, new: after++ });
        else if (mark === "-") add({ kind: "removed", mark, text, old: before++ });
        else add({ kind: "same", text, old: before++, new: after++ });
      }
    }
    if (object.omittedLines) add({ kind: "note", text: `Left out: ${counted(object.omittedLines, "changed line")}.` });
  }
  return lines;
}
