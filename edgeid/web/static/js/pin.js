// The keypad: signing in, the first PIN, and a new one.

import { post, send } from "./api.js";
import { fill, h, icon } from "./dom.js";

const LONGEST = 12;
const STEPS = {
  code: [
    "Enter the setup code",
    "edgeid printed eight digits when it started. They show that this kiosk is yours.",
  ],
  pin: ["Operator sign-in", "Enter your PIN to use Review, Bench and Teach."],
  old: ["Change the PIN", "First enter the present one."],
  fresh: [
    "Choose a PIN",
    "Use 6 to 12 digits. It keeps visitors out of the history and the teaching.",
  ],
  again: ["Repeat the PIN", "Once more, to be sure."],
};

/** Covers the page until the operator is signed in. `first` is "code", "pin" or "old". */
export function keypad(first, leaveLabel, leave) {
  const [title, hint, dots, fault] = [
    h("h1"),
    h("p.soft"),
    h(".dots", { "aria-hidden": true }),
    h("p.fault", { role: "alert" }),
  ];
  const screen = h("dialog.keypad", { "aria-label": "Sign in", closedby: "none", tabindex: -1 });
  let step, typed, old, fresh, busy, countdown, signedIn;

  function go(next, message = "") {
    [step, typed] = [next, ""];
    [title.textContent, hint.textContent] = STEPS[step];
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
    fault.textContent = seconds ? `Too many wrong tries. Wait ${seconds} s.` : "";
    if (seconds) countdown = setTimeout(waitOut, 1000, seconds - 1);
  }

  async function enter() {
    if (busy || !typed) return;
    busy = true;
    await advance().catch((refusal) => {
      go(step === "again" ? "fresh" : step, refusal.message);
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
      dots,
      fault,
      [..."123456789"].map(digit),
      h("button.plain", { "aria-label": "Backspace", onclick: () => press(null) }, icon("erase")),
      digit("0"),
      h("button.primary", { "aria-label": "Enter", onclick: enter }, icon("check")),
    ),
  );
  go(first);
  document.body.append(screen);
  screen.showModal();
  screen.focus();
  return new Promise((resolve) => (signedIn = resolve));
}
