// The page's copy of the fleet, kept from the API's listings.

import { byText, revisions } from "./format.js";
import { conditionState, gravity } from "./status.js";

/** @import { Listing } from "./api.js" */
/** @typedef {ReturnType<Fleet["decode"]>} App */

export const NO_SET = "(no set)";
export const NO_CLUSTER = "(no destination)";

export class Fleet {
  /** Empty until the first listing has come. */
  cursor = "";
  controlNamespace = "";
  /** @type {App[]} By name. */
  apps = [];
  /** @type {Map<string, App>} */
  byKey = new Map();
  /** @type {Map<string, string>} The name to show for each server. */
  clusters = new Map();
  /** @type {Map<string, string>} The problem of each set, or nothing. */
  sets = new Map();

  /** @param {Listing} listing */
  apply(listing) {
    this.cursor = listing.cursor;
    this.controlNamespace = listing.controlNamespace;
    if (listing.complete) this.byKey.clear();
    if (listing.clusters) this.clusters = distinctNames(listing.clusters);
    if (listing.sets) {
      this.sets = new Map(Object.entries(listing.sets).map(([key, problem]) => [this.shortName(key), problem]));
    }
    for (const key of listing.removed) this.byKey.delete(key);
    for (const app of listing.rows.map((row) => this.decode(row, listing.words))) this.byKey.set(app.key, app);
    this.apps = [...this.byKey.values()].sort((a, b) => byText(a.name, b.name));
    // In order, the next sort has next to nothing to do.
    this.byKey = new Map(this.apps.map((app) => [app.key, app]));
  }

  /** @param {string} key NAMESPACE/NAME, which is only NAME in the control namespace. */
  shortName(key) {
    return key.startsWith(`${this.controlNamespace}/`) ? key.slice(this.controlNamespace.length + 1) : key;
  }

  /** @param {string} server */
  clusterName(server) {
    return this.clusters.get(server) ?? (server || NO_CLUSTER);
  }

  /**
   * @param {Listing["rows"][number]} row
   * @param {string[]} words
   */
  decode([ownName, finishedAt, places], words) {
    const word = (/** @type {number} */ column) => words[places[column] ?? -1] ?? "";
    const key = `${word(0)}/${ownName}`;
    const app = {
      key,
      name: this.shortName(key),
      project: word(1),
      set: word(2) ? this.shortName(`${word(0)}/${word(2)}`) : NO_SET,
      cluster: this.clusterName(word(3)),
      namespace: word(4),
      revision: revisions(word(5).split(", ")),
      sync: word(6),
      health: word(7),
      activity: word(8),
      condition: word(9),
      shard: word(10),
      finishedAt,
    };
    const flags = [app.activity, conditionState(app.condition), app.shard ? "" : "Unowned"].filter(Boolean);
    const worst = [app.health, app.sync, ...flags].reduce((a, b) => (gravity(b) > gravity(a) ? b : a));
    const text = [app.name, app.project, word(2), app.cluster, app.namespace, word(5), app.condition].join("\n");
    return { ...app, flags, worst, gravity: gravity(worst), text: text.toLowerCase() };
  }
}

/** @param {Record<string, string>} names By server. A name may be empty, or be that of two clusters. */
function distinctNames(names) {
  const namesakes = Map.groupBy(Object.values(names), (name) => name);
  return new Map(
    Object.entries(names).map(([server, name]) => {
      const isShared = (namesakes.get(name)?.length ?? 0) > 1;
      return [server, name && isShared ? `${name} (${server})` : name || server];
    }),
  );
}
