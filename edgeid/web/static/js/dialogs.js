// Dialogs and passing messages.

import { h, icon, iconButton } from "./dom.js";

/** `build(close)` gives the content. Resolves to what `close` was given, or undefined. */
export function dialog(kind, title, build) {
  return new Promise((resolve) => {
    let answer;
    const element = h(`dialog.${kind}`, { "aria-label": title, closedby: "any" });
    const close = (value) => {
      answer = value;
      element.close();
    };
    element.onclose = () => {
      element.remove();
      resolve(answer);
    };
    element.append(
      h(
        "header",
        h("h2", title),
        iconButton("close", "Close", () => close()),
      ),
      h(".body", build(close)),
    );
    document.body.append(element);
    element.showModal();
  });
}

/** `choices` are pairs of a label and a value. The last is the likely one. */
export const choose = (title, text, choices) =>
  dialog("question", title, (close) => [
    h("p", text),
    h(
      ".buttons",
      choices.map(([label, value], place) =>
        h(
          place === choices.length - 1 ? "button.primary" : "button",
          { onclick: () => close(value) },
          label,
        ),
      ),
    ),
  ]);

export const confirmed = (title, text, verb) =>
  choose(title, text, [
    ["Cancel", false],
    [verb, true],
  ]);

// A dialog is about the screen that opened it, which Back has just left.
addEventListener("popstate", () => {
  for (const open of document.querySelectorAll("dialog:not(.keypad)")) open.close();
});

export function toast(message, isFault = false) {
  document.querySelector(".toast")?.remove();
  const element = h(
    `.toast.${isFault ? "bad" : "good"}`,
    { role: isFault ? "alert" : "status", popover: "manual" },
    icon(isFault ? "warning" : "check"),
    message,
  );
  document.body.append(element);
  element.showPopover?.(); // above any dialog
  setTimeout(() => element.remove(), isFault ? 8000 : 2500);
}

/** Wraps a handler so that a double tap cannot run it twice. */
export function oneAtATime(work) {
  let busy = false;
  return async (event) => {
    if (busy) return;
    const button = event?.currentTarget;
    busy = true;
    document.querySelector(".toast")?.remove(); // it was about the last try
    button?.setAttribute("aria-busy", true);
    try {
      await work(event);
    } finally {
      busy = false;
      button?.removeAttribute("aria-busy");
    }
  };
}
