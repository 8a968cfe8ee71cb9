// Builds elements. Strings only ever become text nodes, so no name can turn into markup.

const ICONS = {
  back: "M15 5l-7 7 7 7",
  bench: "M9 3h6M10 3v6l-5.5 9.5A1.7 1.7 0 006 21h12a1.7 1.7 0 001.5-2.5L14 9V3M7.5 15h9",
  camera: "M3 8h4l2-3h6l2 3h4v11H3zM12 9.5a3.5 3.5 0 100 7 3.5 3.5 0 000-7",
  check: "M5 12.5l4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6L6 18",
  download: "M12 4v11m-5-4.5l5 5 5-5M5 20h14",
  edit: "M4 20l1-4L16 5l3 3L8 19zM14 7l3 3",
  erase: "M9 5h12v14H9l-6-7zM12.5 9.5l5 5m0-5l-5 5",
  filter: "M4 6h16M7 12h10M10 18h4",
  key: "M8 11a4 4 0 100 8 4 4 0 000-8M11 12l8-8m-3 3l3 3",
  keyboard: "M3 6h18v12H3zM7 10h.01M10.3 10h.01M13.7 10h.01M17 10h.01M8 14.5h8",
  leaf: "M5 17C4 8 10 4 20 4c0 10-4 16-13 15M3.5 20.5L14 10",
  lock: "M5.5 11h13v9h-13zM8.5 11V7.5a3.5 3.5 0 017 0V11",
  picture: "M4 5h16v14H4zM4 16l5-5 5 5 2-2 4 4M15.5 9h.01",
  plus: "M12 5v14M5 12h14",
  print: "M7 9V4h10v5M7 17H4V9h16v8h-3M7 14h10v6H7z",
  review: "M4 6.5L5.5 8 8 5M4 12.5L5.5 14 8 11M5.5 18.5h.01M12 6.5h8M12 12.5h8M12 18.5h8",
  shift: "M12 4l8 8h-4.5v7h-7v-7H4z",
  teach: "M2 9l10-5 10 5-10 5zM6 11.5V16c3 3 9 3 12 0v-4.5",
  trash: "M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13",
  undo: "M8 5L3.5 9.5 8 14M4 9.5h10.5a5 5 0 010 10H10",
  upload: "M12 16V5M7 9.5l5-5 5 5M5 20h14",
  warning: "M12 4L2.5 20h19zM12 10v4.5M12 17.2h.01",
};

// Such a device brings its own keyboard and camera.
export const isPhone =
  /Android|iPhone|iPad/.test(navigator.userAgent) ||
  (/Macintosh/.test(navigator.userAgent) && navigator.maxTouchPoints > 1);

/** `h("button.primary", {onclick}, "Save")`. Children that are null, false or "" are left out. */
export function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  const given = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(given)) {
    if (name.startsWith("on")) element[name] = value;
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (name.startsWith("aria-") && value != null) element.setAttribute(name, value);
    else if (value != null && value !== false)
      element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(3).filter((child) => child || child === 0));
  return element;
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, ...children);
}

export const icon = (name) =>
  svg(
    "svg",
    { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true },
    svg("path", { d: ICONS[name] }),
  );

export const iconButton = (name, label, onclick) =>
  h(
    "button.plain.square",
    { type: "button", "aria-label": label, title: label, onclick },
    icon(name),
  );

/** A picture, or a quiet stand-in if there is none. */
export function photo(src) {
  const box = h("span.photo", icon("leaf"));
  if (src)
    box.append(
      h("img", { loading: "lazy", src, alt: "", onerror: (event) => event.target.remove() }),
    );
  return box;
}

/** A button that opens the file chooser. */
export function fileButton(spec, attributes, onfiles, ...label) {
  const input = h("input", {
    type: "file",
    accept: "image/*,.heic,.tif,.tiff",
    hidden: true,
    ...attributes,
  });
  input.onchange = () => {
    const files = [...input.files];
    input.value = "";
    if (files.length) onfiles(files);
  };
  return [h(spec, { type: "button", onclick: () => input.click() }, ...label), input];
}

export const count = (number, one, many = `${one}s`) =>
  `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

let percents; // making a formatter costs far more than using one

/** Spells one of a record's `percents`, in which 0 stands for "under 1". */
export function percentText(percent) {
  const { lang } = document.documentElement;
  if (percents?.lang !== lang) {
    percents = { lang, format: new Intl.NumberFormat(lang, { style: "percent" }).format };
  }
  return percent ? percents.format(percent / 100) : `<${percents.format(0.01)}`;
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
