import type { App, Fleet } from "../fleet.js";
import type { Route } from "../route.js";

/** What every view is shown from. `apps` are those that pass the filters. */
export interface Scene {
  fleet: Fleet;
  apps: App[];
  route: Route;
}

/** The main part of the page. */
export interface View {
  element: HTMLElement;
  show(scene: Scene): void;
}

/** `signal` ends the view's requests. `caption` sets the line beside its title. */
export type CreateView = (signal: AbortSignal, caption: (text: string) => void) => View;
