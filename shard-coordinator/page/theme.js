// Light or dark: as the system has it, unless the reader has chosen the other.

const STORED = "argosy-theme";
const root = document.documentElement;
const system = matchMedia("(prefers-color-scheme: dark)");

/** @param {(storage: Storage) => void} use A browser may forbid storage, and the choice then lasts for this visit. */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {}
}

export function restoreTheme() {
  withStorage((storage) => {
    root.dataset.theme = storage.getItem(STORED) ?? "";
  });
}

export function toggleTheme() {
  const theme = root.dataset.theme ? "" : system.matches ? "light" : "dark";
  root.dataset.theme = theme;
  withStorage((storage) => storage.setItem(STORED, theme));
}
