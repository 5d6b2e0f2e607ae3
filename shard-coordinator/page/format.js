// Numbers, times and names as people read them.

import { element } from "./dom.js";

/** @import { Initiator, Named, Source } from "./api.js" */

export const number = new Intl.NumberFormat("en").format;

/** Orders `app-2` before `app-10`. */
export const byText = new Intl.Collator("en", { numeric: true }).compare;

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} d`;
}

/** @param {string} instant */
function since(instant) {
  const elapsed = Date.now() - Date.parse(instant);
  return elapsed < 5000 ? "just now" : `${duration(elapsed)} ago`;
}

/**
 * "3 min ago", kept current by {@link updateAges}.
 * @param {string} instant
 */
export function age(instant) {
  return element("time", { datetime: instant, title: new Date(instant).toLocaleString() }, since(instant));
}

export function updateAges() {
  for (const time of document.querySelectorAll("time")) {
    const text = since(time.dateTime);
    if (time.textContent !== text) time.textContent = text;
  }
}

/** @param {string[]} all Commits are abbreviated, and versions stay whole. */
export function revisions(all) {
  return all.map((revision) => (/^[0-9a-f]{40,}$/.test(revision) ? revision.slice(0, 7) : revision)).join(", ");
}

/** @param {Initiator} initiator */
export function initiator({ username, automated }) {
  return username || (automated ? "automation" : "unknown");
}

/** @param {Source} source */
export function source({ repoURL, path, chart, targetRevision }) {
  return [repoURL, chart || path, `@ ${targetRevision || "HEAD"}`].filter(Boolean).join(" ");
}

/** @param {Named} object */
export function objectName({ group, kind = "", namespace, name = "" }) {
  return `${kind}${group ? `.${group}` : ""} ${namespace ? `${namespace}/` : ""}${name}`;
}
