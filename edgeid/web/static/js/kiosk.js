// The visitor's page: keeps up with the daemon's scene, and decides what is on show.

import { get, send, url } from "./api.js";
import { fileButton, fill, h, icon, isPhone, pause } from "./dom.js";
import { notice, verdictPanel } from "./kiosk_panel.js";
import { View } from "./live.js";

const SILENCE_MS = 12_000; // the daemon speaks every five seconds
const ASK_AGAIN_MS = 200; // for a tab that the daemon gives one scene at a time
// By these triggers a moving view is judged too, so its name stays for a while, with its picture.
const LINGER_MS = { interval: 2500, demand: 10_000 };

const source = new URLSearchParams(location.search).get("source");
const view = new View("");
const panel = h(".panel", { "aria-live": "polite" });
const [heading, actions] = [h("header"), h("footer")];
let setup, text, scene; // scene is null while the daemon is away
let last; // the camera's newest verdict, while it lingers
let own; // what came of this visitor's photo or tap
let asking; // ends the request that is under way
let drawn, lingering, expiring;
let built = {}; // the last verdict's panel, so that a passing hand does not close a candidate

const withItsPicture = (verdict) => ({ verdict, picture: url(`kiosk/pictures/${verdict.id}`) });

/** Returns words together with what they are about: a `picture`, or else the scene. */
function content() {
  if (own) return own;
  if (!scene) return { notice: ["reconnecting", "reconnecting_hint"] };
  if (!scene.ready) return { notice: ["no_model", "no_model_hint"] };
  if (scene.state === "offline") return { notice: ["no_camera", "no_camera_hint"] };
  if (scene.verdict)
    return setup.camera ? { verdict: scene.verdict } : withItsPicture(scene.verdict);
  if (scene.advice === "unfamiliar") return { notice: ["looking"] }; // its verdict follows
  if (scene.advice) return { notice: ["unsure", scene.advice] };
  if (last) return withItsPicture(last);
  if (scene.working) return { notice: ["looking"] };
  if (setup.camera === "demand") return { notice: ["place", "press_hint"] };
  if (scene.state === "moving") return { notice: ["hold_still"] };
  if (setup.camera) return { notice: ["place", "place_hint"] };
  return { notice: setup.uploads ? ["send", "send_hint"] : ["waiting", "waiting_hint"] };
}

function panelOf(verdict) {
  if (built.id !== verdict.id)
    built = { id: verdict.id, element: verdictPanel(verdict, text, source) };
  return built.element;
}

function draw() {
  const now = content();
  const key = now.verdict?.id ?? String(now.notice);
  if (key !== drawn) fill(panel, now.verdict ? panelOf(now.verdict) : notice(text, ...now.notice));
  drawn = key;
  const isStill = "picture" in now;
  document.body.dataset.status = now.verdict?.status ?? "";
  document.body.classList.toggle("own", isStill && (now === own || setup.camera === "demand"));
  document.body.classList.toggle("unclaimed", scene?.has_pin === false);
  document.body.classList.toggle("idle", !own && !scene?.ready);
  if (isStill || !setup.camera) view.still(now.picture ?? null);
  else view.live(source);
  view.outline((isStill ? now.outlines : scene?.outlines) ?? []);
}

function linger(verdict) {
  last = verdict;
  clearTimeout(lingering);
  if (verdict) lingering = setTimeout(linger, LINGER_MS[setup.camera]);
  draw();
}

function receive(next) {
  const before = scene?.verdict;
  scene = next;
  if (before && !scene?.verdict && setup.camera in LINGER_MS) linger(before);
  else draw();
}

function showOwn(what, seconds) {
  if (own?.picture?.startsWith("blob:") && own.picture !== what?.picture)
    URL.revokeObjectURL(own.picture);
  own = what;
  clearTimeout(expiring);
  if (seconds) expiring = setTimeout(showOwn, seconds * 1000);
  draw();
}

/** Ends the visitor's last request, so that a slow answer cannot replace a later one. */
function startAsking() {
  asking?.abort();
  asking = new AbortController();
  return asking.signal;
}

function done() {
  asking?.abort();
  linger(null);
  showOwn(null);
}

const failure = ({ code }) => ({ notice: ["failed", code in text ? code : "try_again"] });

/** Resolves to a file's address, or to null if this browser cannot show it. */
async function addressOf(file) {
  const src = URL.createObjectURL(file);
  try {
    await h("img", { src }).decode();
    return src;
  } catch {
    URL.revokeObjectURL(src);
    return null;
  }
}

async function upload([file]) {
  const signal = startAsking();
  showOwn({ notice: ["looking"], picture: null });
  const picture = await addressOf(file);
  if (signal.aborted) return;
  showOwn({ notice: ["looking"], picture });
  const query = { source, picture: !picture };
  const answer = await send("POST", "kiosk/identify", file, query, signal).catch(failure);
  // A phone is one visitor's own, so the camera's verdict never takes the place of this answer.
  const seconds = isPhone ? 0 : setup.show_seconds;
  if (!signal.aborted) showOwn({ ...answer, picture: picture ?? answer.picture }, seconds);
}

async function capture() {
  const signal = startAsking();
  linger(null);
  showOwn({ notice: ["looking"] });
  const answer = await send("POST", "kiosk/capture", null, { source }, signal).catch(failure);
  if (signal.aborted) return;
  if (!answer.verdict?.candidates.length) return showOwn(answer, 5);
  linger(answer.verdict);
  showOwn(null);
}

function build() {
  text = setup.text;
  Object.assign(document.documentElement, { lang: text.language, dir: text.direction });
  document.title = text.title;
  view.element.ariaLabel = text.view;
  fill(
    heading,
    h("span.title", icon("leaf"), text.title),
    h("a.button.primary.set-up", { href: "/teach" }, text.set_up),
    h(
      "a.button.plain.square.operator",
      { href: "/review", "aria-label": text.operator, title: text.operator },
      icon("lock"),
    ),
  );
  fill(
    actions,
    h("button.done", { onclick: done }, icon("check"), text.done),
    setup.camera === "demand" &&
      h("button.primary", { onclick: capture }, icon("camera"), text.identify),
    setup.uploads &&
      isPhone &&
      fileButton(
        "button.primary",
        { accept: "image/*", capture: "environment" },
        upload,
        icon("camera"),
        text.take_photo,
      ),
    setup.uploads && fileButton("button", {}, upload, icon("picture"), text.upload),
  );
  const kept = [
    setup.camera && text.camera_kept,
    setup.uploads && setup.keeps_uploads && text.photos_kept,
  ].filter(Boolean);
  const keeping = kept.length > 0 && h("p.kept", kept.join(" "));
  fill(document.body, h("main", heading, view.element, panel, actions, keeping));
  [drawn, built] = [null, {}];
}

/** Resolves when the stream ends or falls silent: to true if the daemon may still be there. */
function follow() {
  return new Promise((ended) => {
    const stream = new EventSource(url("kiosk/scenes", { source, may_end: true }));
    let silence = setTimeout(end, SILENCE_MS);
    let scenes = 0;
    function end(isThere = false) {
      clearTimeout(silence);
      stream.close();
      ended(isThere);
    }
    stream.onerror = () => end(scenes > 0);
    stream.addEventListener("scene", (event) => {
      scenes += 1;
      clearTimeout(silence);
      silence = setTimeout(end, SILENCE_MS);
      receive(JSON.parse(event.data));
    });
  });
}

addEventListener("keydown", (event) => {
  if (event.key === "Escape")
    (panel.querySelector(".back") ?? actions.querySelector(".done"))?.click();
  else if (/^[1-9]$/.test(event.key)) panel.querySelectorAll(".candidate")[event.key - 1]?.click();
});

// Whoever comes to this screen next is a visitor.
await send("DELETE", "session").catch(() => {});
for (;;) {
  try {
    setup = await get("kiosk", { source });
    build();
    while (await follow()) await pause(ASK_AGAIN_MS);
  } catch (refusal) {
    if (refusal.code === "token_needed") location.reload();
    if (!setup) fill(document.body, h("p.notice", refusal.message));
  }
  if (setup) receive(null);
  await pause(1000);
}
