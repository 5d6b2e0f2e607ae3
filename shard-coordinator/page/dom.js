// Builds elements. A string only ever becomes a text node.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string>} attributes A string is the class.
 * @param {Child[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    made.setAttribute(name, value);
  }
  return fill(made, ...children);
}

/**
 * Replaces an element's children.
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.filter((child) => !!child).map((child) => /** @type {Node | string} */ (child)));
  return parent;
}

/** @param {string} id An element of index.html. */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/**
 * Text on one line, which shows itself whole under the pointer.
 * @param {string | undefined} text
 */
export function line(text, className = "") {
  return element("span", { class: `line ${className}`, title: text ?? "" }, text);
}

/**
 * @param {string} label
 * @param {() => void} action
 * @param {Child[]} children
 */
export function button(label, action, ...children) {
  const made = element("button", { type: "button", title: label }, ...children);
  made.addEventListener("click", action);
  return made;
}

/** @param {Element} container Its list takes the keys from now on. */
export function focusList(container) {
  /** @type {HTMLElement | null} */ (container.querySelector("[role=grid]"))?.focus();
}
