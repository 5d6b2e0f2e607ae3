// How each state looks. Every one has a shape and a name besides its colour.

import { element } from "./dom.js";
import { number } from "./format.js";

/** @typedef {{tone: string, shape: string, gravity: number, label?: string}} Look */

const SHAPES = {
  check: "M3.5 8.5l3 3 6-7",
  unequal: "M3 6h10M3 10h10M10.5 3l-5 10",
  question: "M5.5 6a2.5 2.5 0 1 1 3.8 2.1C8.5 8.6 8 9 8 10M8 12.6v.1",
  heart: "M8 13.2L3.4 8.6a2.9 2.9 0 0 1 4.6-3.5 2.9 2.9 0 0 1 4.6 3.5z",
  arc: "M13 8a5 5 0 1 1-1.7-3.75M12 2v3H9",
  cross: "M4 4l8 8M12 4l-8 8",
  hollow: "M3 6V3h3M10 3h3v3M13 10v3h-3M6 13H3v-3",
  pause: "M5.5 4v8M10.5 4v8",
  arrow: "M3 8h10M9 4l4 4-4 4",
  alert: "M8 3v6M8 12.6v.1",
  barred: "M8 3a5 5 0 1 0 0 10A5 5 0 0 0 8 3zM4.5 11.5l7-7",
  triangle: "M8 3l5.5 10h-11z",
  minus: "M3.5 8h9",
  plus: "M3.5 8h9M8 3.5v9",
};

/** @type {Look} */
const UNKNOWN = { tone: "mute", shape: SHAPES.question, gravity: 5 };

/** @type {Map<string, Look>} */
const LOOKS = new Map(
  Object.entries({
    Synced: { tone: "good", shape: SHAPES.check, gravity: 0 },
    OutOfSync: { tone: "warn", shape: SHAPES.unequal, gravity: 4, label: "Out of sync" },
    Healthy: { tone: "good", shape: SHAPES.heart, gravity: 0 },
    Suspended: { tone: "rest", shape: SHAPES.pause, gravity: 1 },
    Progressing: { tone: "busy", shape: SHAPES.arc, gravity: 3 },
    Missing: { tone: "warn", shape: SHAPES.hollow, gravity: 6 },
    Degraded: { tone: "bad", shape: SHAPES.cross, gravity: 9 },
    Syncing: { tone: "busy", shape: SHAPES.arrow, gravity: 2 },
    Deleting: { tone: "rest", shape: SHAPES.minus, gravity: 2 },
    Failed: { tone: "bad", shape: SHAPES.alert, gravity: 8 },
    Error: { tone: "bad", shape: SHAPES.barred, gravity: 7 },
    Warning: { tone: "warn", shape: SHAPES.triangle, gravity: 1 },
    Unowned: { tone: "mute", shape: SHAPES.minus, gravity: 0, label: "No shard" },
    Running: { tone: "busy", shape: SHAPES.arc, gravity: 3 },
    Terminating: { tone: "warn", shape: SHAPES.minus, gravity: 3 },
    Succeeded: { tone: "good", shape: SHAPES.check, gravity: 0 },
    SyncFailed: { tone: "bad", shape: SHAPES.alert, gravity: 8, label: "Failed" },
    Pruned: { tone: "good", shape: SHAPES.minus, gravity: 0 },
    PruneSkipped: { tone: "warn", shape: SHAPES.pause, gravity: 1, label: "Not pruned" },
    create: { tone: "good", shape: SHAPES.plus, gravity: 0, label: "Create" },
    change: { tone: "warn", shape: SHAPES.unequal, gravity: 0, label: "Change" },
    prune: { tone: "bad", shape: SHAPES.minus, gravity: 0, label: "Prune" },
  }),
);

export const SYNC_STATES = ["Synced", "OutOfSync", "Unknown"];
export const HEALTH_STATES = ["Healthy", "Progressing", "Degraded", "Missing", "Suspended", "Unknown"];

/** @param {string} state */
const look = (state) => LOOKS.get(state) ?? UNKNOWN;

/** @param {string} state */
export const labelOf = (state) => look(state).label ?? state;

/** @param {string} state */
export const toneOf = (state) => look(state).tone;

/** @param {string | undefined} state Higher is worse, and 0 is well. */
export const gravity = (state) => (state ? look(state).gravity : 0);

/** @param {string} type Of a condition. Argo CD tells errors from warnings by the name. */
export const conditionState = (type) => type && (type.endsWith("Error") ? "Error" : "Warning");

/** @param {string} state */
export function icon(state) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("class", `icon ${toneOf(state)}`);
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", look(state).shape);
  return svg;
}

/** @param {string | undefined} state */
export function badge(state, text = labelOf(state ?? "")) {
  if (!state) return "";
  const className = `badge ${toneOf(state)}${gravity(state) ? "" : " well"}`;
  return element("span", { class: className, title: text }, icon(state), element("span", "line", text));
}

/**
 * A shape and a figure for each state that occurs.
 * @param {string[]} states
 * @param {Map<string, number>} counts
 */
export function tally(states, counts) {
  const figures = states
    .filter((state) => counts.has(state))
    .map((state) => {
      const figure = number(counts.get(state) ?? 0);
      const made = /** @type {HTMLElement} */ (badge(state, figure));
      made.title = `${figure} ${labelOf(state)}`;
      made.ariaLabel = made.title;
      made.role = "img";
      return made;
    });
  return element("span", "tally", ...figures);
}

/**
 * A bar of parts, each with a tone and a size. The figures must stand beside it.
 * @param {[tone: string, size: number][]} parts
 */
export function bar(parts) {
  const pieces = parts
    .filter(([, size]) => size > 0)
    .map(([tone, size]) => {
      const piece = element("span", tone);
      piece.style.flexGrow = String(size);
      return piece;
    });
  return element("span", { class: "bar", "aria-hidden": "true" }, ...pieces);
}
