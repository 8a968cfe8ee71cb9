// The keypad: signing in, the first PIN, and a new one.

import { get, post, send } from "./api.js";
import { fill, h, icon } from "./dom.js";

const LONGEST = 12;
// Only the operator gets as far as these, so they are not in the text file.
const STEPS = {
  old: ["Change the PIN", "First enter the present one."],
  fresh: [
    "Choose a PIN",
    "Use 6 to 12 digits. It keeps visitors out of the history and the teaching.",
  ],
  again: ["Repeat the PIN", "Once more, to be sure."],
};

/** Covers the page until the operator is signed in. `first` is "code", "pin" or "old". */
export async function keypad(first, leave) {
  const { text } = await get("kiosk");
  const [title, hint, dots, fault] = [
    h("h1"),
    h("p.soft"),
    h(".dots", { "aria-hidden": true }),
    h("p.fault", { role: "alert" }),
  ];
  const screen = h("dialog.keypad", {
    "aria-label": text.pin_title,
    lang: text.language,
    dir: text.direction,
    closedby: "none",
    tabindex: -1,
  });
  const leaveLabel = first === "old" ? "Cancel" : text.to_kiosk;
  let step, typed, old, fresh, busy, countdown, signedIn;

  function go(next, message = "") {
    [step, typed] = [next, ""];
    [title.textContent, hint.textContent] = STEPS[step] ?? [
      text[`${step}_title`],
      text[`${step}_hint`],
    ];
    fault.textContent = message;
    press("");
  }

  function press(digit) {
    typed = digit === null ? typed.slice(0, -1) : (typed + digit).slice(0, LONGEST);
    dots.textContent = step === "code" ? typed.replace(/^\d{4}/, "$& ") : "•".repeat(typed.length);
  }

  async function advance() {
    if (step === "fresh") {
      fresh = typed;
      return typed.length < 6 ? go("fresh", "That is too short.") : go("again");
    }
    if (step === "again") {
      if (typed !== fresh) return go("fresh", "The two did not match.");
      await send("PUT", "pin", { old, new: fresh });
    } else {
      await post("session", { pin: (old = typed) });
      if (step !== "pin") return go("fresh");
    }
    screen.remove();
    signedIn();
  }

  function waitOut(seconds) {
    clearTimeout(countdown);
    fault.textContent = seconds ? text.locked.replace("{seconds}", seconds) : "";
    if (seconds) countdown = setTimeout(waitOut, 1000, seconds - 1);
  }

  async function enter() {
    if (busy || !typed) return;
    busy = true;
    await advance().catch((refusal) => {
      const translated = {
        wrong_pin: step === "code" ? text.wrong_code : text.wrong_pin,
        offline: text.reconnecting,
      };
      go(step === "again" ? "fresh" : step, translated[refusal.code] ?? refusal.message);
      if (refusal.wait) waitOut(refusal.wait);
    });
    busy = false;
  }

  screen.onkeydown = (event) => {
    if (/^\d$/.test(event.key)) press(event.key);
    else if (event.key === "Backspace") press(null);
    else if (event.key === "Enter" && !event.target.matches(".leave")) enter();
    else return;
    event.preventDefault();
  };
  screen.onclose = () => leave(screen); // by Escape, in a browser that does not know `closedby`
  const digit = (key) => h("button", { onclick: () => press(key) }, key);
  fill(
    screen,
    h(
      ".words",
      h("img", { src: "/static/leaf.svg", alt: "" }),
      title,
      hint,
      h("button.plain.leave", { onclick: () => leave(screen) }, icon("back"), leaveLabel),
    ),
    h(
      ".pad",
      { dir: "ltr" },
      dots,
      fault,
      [..."123456789"].map(digit),
      h("button.plain", { "aria-label": text.erase, onclick: () => press(null) }, icon("erase")),
      digit("0"),
      h("button.primary", { "aria-label": text.enter, onclick: enter }, icon("check")),
    ),
  );
  go(first);
  document.body.append(screen);
  screen.showModal();
  screen.focus();
  return new Promise((resolve) => (signedIn = resolve));
}
