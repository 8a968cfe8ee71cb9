// What Review, Bench and Teach share: the sign-in, the top bar, and locking when left alone.

import { Refusal, get, post, send, whenSignedOut } from "./api.js";
import { confirmed, toast } from "./dialogs.js";
import { fill, h, icon, iconButton, pause } from "./dom.js";
import { keypad } from "./pin.js";
import { isBusy } from "./queue.js";

const PAGES = { review: "Review", bench: "Bench", teach: "Teach" };
const KEYPAD_SECONDS = 120; // a visitor who wandered here must not leave the kiosk hidden
const HOLD_SECONDS = 3;

let touchedAt = performance.now();
let renewedAt = performance.now();
let signedIn = false;
let signingIn;
let leaving = false;

/** Waits for the daemon first, since a browser's own error page would never recover. */
async function goWhenUp(address) {
  if (leaving) return;
  leaving = true;
  fill(document.body, h("p.empty", "…"));
  const isDown = () =>
    send("DELETE", "session").then(
      () => false,
      (refusal) => refusal.code === "offline",
    );
  while (await isDown()) await pause(1000);
  location.replace(address);
}

const lock = () => goWhenUp("/");

async function lockByHand() {
  const warning = "Those that have not arrived will be listed when you come back.";
  if (!isBusy() || (await confirmed("Pictures are still being sent", warning, "Leave"))) lock();
}

/** Shows one keypad, however many requests find that the sign-in has ended. */
async function signIn() {
  if (leaving) await new Promise(() => {});
  signingIn ??= (async () => {
    signedIn = false;
    await keypad((await get("session")).has_pin ? "pin" : "code", lock);
    signedIn = true;
  })().finally(() => (signingIn = null));
  await signingIn;
}

function watchForIdling(seconds) {
  for (const name of ["pointerdown", "keydown", "wheel"]) {
    addEventListener(name, () => (touchedAt = performance.now()), { capture: true, passive: true });
  }
  setInterval(() => {
    const now = performance.now();
    if (signedIn && isBusy()) touchedAt = now;
    if (now - touchedAt > 1000 * (signedIn ? seconds : KEYPAD_SECONDS)) lock();
    else if (
      signedIn &&
      touchedAt > renewedAt &&
      now - renewedAt > Math.min(seconds * 100, 15_000)
    ) {
      renewedAt = now;
      send("PUT", "session").catch(report);
    }
  }, 1000);
}

function report(refusal) {
  if (refusal.code === "token_needed") goWhenUp(location.pathname + location.search);
  else toast(refusal.message, true);
}

addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  report(event.reason);
});
addEventListener("beforeunload", (event) => {
  if (isBusy() && !leaving) event.preventDefault();
});
addEventListener("pageshow", (event) => event.persisted && location.reload());

/** Resolves, once the operator is signed in, to the page's `main` and the daemon's status. */
export async function operatorPage(name) {
  document.title = `${PAGES[name]} · edgeid`;
  const [session, early] = await Promise.all([get("session"), get("status").catch(() => null)]);
  watchForIdling(session.sign_out_seconds);
  if (!session.operator) await signIn();
  signedIn = true;
  whenSignedOut(signIn);
  const status = early ?? (await get("status"));
  const main = h(`main.${name}`);
  const link = ([page, label]) =>
    h(
      "a.button.plain",
      { href: `/${page}`, "aria-current": page === name ? "page" : null },
      icon(page),
      label,
    );
  const changePin = () =>
    keypad("old", (screen) => screen.remove()).then(() => toast("The PIN is changed."));
  const warnings = status.daemon.sources.flatMap((source) => source.warnings);
  const troubles = [...status.faults, ...warnings];
  fill(
    document.body,
    h(
      "header.bar",
      h("span.brand", h("img", { src: "/static/leaf.svg", alt: "" }), "edgeid"),
      h("nav", Object.entries(PAGES).map(link)),
      iconButton("key", "Change the PIN", changePin),
      h(
        "button.lock",
        { onclick: lockByHand, "aria-label": "Lock and show the kiosk" },
        icon("lock"),
        h("span", "Kiosk"),
      ),
    ),
    troubles.map((trouble) => h("p.trouble", icon("warning"), trouble)),
    main,
  );
  return { main, status };
}

/** Keeps the camera from making records of its own while `wanted()` and this page is in sight. */
export function holdCamera(wanted = () => true) {
  const renew = () => {
    // Each renewal also renews the session, which is safe: this page locks itself when idle.
    if (wanted() && signedIn && !document.hidden && !leaving)
      post("camera/hold", { seconds: HOLD_SECONDS }).catch(() => {});
  };
  setInterval(renew, (HOLD_SECONDS * 1000) / 3);
  renew();
  return renew;
}
