// Elements are built from nodes and never from markup, so a patient's id is always text.

export const LOGO = new URL("icon.svg", import.meta.url).href;

const present = (children) => children.flat(Infinity).filter(Boolean);

/** h("button.primary", { onclick }, "Go") */
export function h(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...present(children));
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (name.includes("-") || name === "role") element.setAttribute(name, value);
    else element[name] = value;
  }
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
}

const ICONS = {
  add: "M12 5v14M5 12h14",
  list: "M8 6h12M8 12h12M8 18h12M4 6h.01M4 12h.01M4 18h.01",
  phone: "M8 2h8a2 2 0 0 1 2 2v16a2 2 0 0 1-2 2H8a2 2 0 0 1-2-2V4a2 2 0 0 1 2-2zM11 18h2",
  camera: "M3 8h4l2-3h6l2 3h4v11H3zM12 16.5a3.5 3.5 0 1 0 0-7 3.5 3.5 0 0 0 0 7z",
  file: "M4 4h16v16H4zM4 16l5-5 4 4 3-3 4 4M15.5 8h.01",
  tick: "M5 13l4 4L19 7",
  alert: "M12 3l10 18H2zM12 10v5M12 18h.01",
  arrow: "M4 12h16M14 6l6 6-6 6",
  again: "M4 12a8 8 0 1 0 3-6.2M4 3v5h5",
  close: "M6 6l12 12M18 6L6 18",
  minus: "M5 12h14",
  zoom: "M10 17a7 7 0 1 0 0-14 7 7 0 0 0 0 14zM15 15l6 6M7 10h6M10 7v6",
  print: "M7 8V3h10v5M7 17H4V8h16v9h-3M7 14h10v7H7z",
};

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...present(children));
  return element;
}

export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: ICONS[name] }));

/** `options` holds pairs of a value and its words. */
export function select(properties, options) {
  return h(
    "select",
    properties,
    options.map(([value, words]) => h("option", { value }, words)),
  );
}

export const field = (words, control) => h("label", null, words, control);
export const tick = (words, properties) =>
  h("label.tick", null, h("input", { type: "checkbox", ...properties }), words);

/** A row of buttons of which one is pressed. `choices` maps each value to its button's content. */
export function choice(choices, chosen, onchoose) {
  const buttons = Object.entries(choices).map(([value, content]) =>
    h("button", { type: "button", value, "aria-pressed": value === chosen, onclick: () => choose(value) }, content),
  );
  function choose(value) {
    for (const button of buttons) button.setAttribute("aria-pressed", button.value === value);
    onchoose(value);
  }
  return h("div.choice", { role: "group" }, buttons);
}

export const go = (...parts) => location.assign(`#/${parts.join("/")}`);
export const refresh = () => dispatchEvent(new Event("hashchange"));
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
