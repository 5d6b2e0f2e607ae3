import type { Details } from "../api.js";

/** One tab of an application's panel. */
export interface Tab {
  element: HTMLElement;
  show(details: Details): void;
}

/** `path` is the application's NAMESPACE/NAME as part of a URL. `signal` ends the tab's requests. */
export type CreateTab = (path: string, signal: AbortSignal) => Tab;
