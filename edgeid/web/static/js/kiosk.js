// The visitor's page: keeps up with the daemon's scene, and decides what is on show.

import { get, post, send, url } from "./api.js";
import { fileButton, fill, h, icon, isPhone, pause } from "./dom.js";
import { notice, verdictPanel } from "./kiosk_panel.js";
import { View } from "./live.js";

const SILENCE_MS = 12_000; // the daemon speaks every five seconds
const LINGER_MS = 2500; // for a name, after its object has gone

const source = new URLSearchParams(location.search).get("source");
const view = new View("");
const panel = h(".panel", { "aria-live": "polite" });
const [heading, actions] = [h("header"), h("footer")];
let setup, text, scene; // scene is null while the daemon is away
let last; // the newest verdict of the scene, while it lingers
let own; // what came of this visitor's photo or tap
let drawn, lingering, expiring;

function content() {
  if (!scene) return { notice: ["reconnecting", "reconnecting_hint"] };
  if (own) return own;
  if (!scene.ready) return { notice: ["no_model", "no_model_hint"] };
  if (scene.state === "offline") return { notice: ["no_camera", "no_camera_hint"] };
  if (scene.verdict) return { verdict: scene.verdict };
  if (scene.advice === "unfamiliar") return { notice: ["looking"] }; // its verdict follows
  if (scene.advice) return { notice: ["unsure", scene.advice] };
  if (last) return { verdict: last };
  if (setup.camera === "demand") return { notice: ["place", "press_hint"] };
  if (scene.state === "moving") return { notice: ["hold_still"] };
  if (setup.camera) return { notice: ["place", "place_hint"] };
  return { notice: setup.uploads ? ["send", "send_hint"] : ["waiting", "waiting_hint"] };
}

function draw() {
  const now = content();
  const key = now.verdict?.id ?? String(now.notice);
  if (key !== drawn)
    fill(
      panel,
      now.verdict ? verdictPanel(now.verdict, text, source) : notice(text, ...now.notice),
    );
  drawn = key;
  document.body.dataset.status = now.verdict?.status ?? "";
  document.body.classList.toggle("stale", !own && !!last && !scene?.verdict && !!now.verdict);
  document.body.classList.toggle("own", !!own?.picture);
  document.body.classList.toggle("unclaimed", scene?.has_pin === false);
  document.body.classList.toggle("idle", !scene?.ready);
  if (own?.picture) view.still(own.picture);
  else if (setup.camera) view.live(source);
  else view.still(scene?.verdict ? url(`kiosk/pictures/${scene.verdict.id}`) : null);
  view.outline((own?.picture ? own.outlines : scene?.outlines) ?? []);
}

function receive(next) {
  scene = next;
  if (scene?.verdict || !setup.camera || !scene?.ready) {
    last = setup.camera ? scene?.verdict : null;
    lingering = clearTimeout(lingering);
  } else if (last && !lingering) {
    lingering = setTimeout(() => {
      last = lingering = null;
      draw();
    }, LINGER_MS);
  }
  draw();
}

function showOwn(what, seconds) {
  own = what;
  clearTimeout(expiring);
  if (seconds) expiring = setTimeout(showOwn, seconds * 1000);
  draw();
}

async function ask(request) {
  showOwn({ notice: ["looking"] });
  try {
    const answer = await request;
    if (answer.picture) showOwn(answer, setup.show_seconds);
    else showOwn(answer.verdict.candidates.length ? null : answer, 5);
  } catch (refusal) {
    showOwn({ notice: ["failed", refusal.code in text ? refusal.code : "try_again"] }, 5);
  }
}

function build() {
  text = setup.text;
  Object.assign(document.documentElement, { lang: text.language, dir: text.direction });
  document.title = text.title;
  view.element.ariaLabel = text.view;
  const upload = ([file]) => ask(post("kiosk/identify", file, { source }));
  const capture = () => ask(post("kiosk/capture", undefined, { source }));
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
    h("button.done", { onclick: () => showOwn(null) }, icon("check"), text.done),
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
  drawn = null;
}

/** Ends when the stream breaks or falls silent. */
function follow() {
  return new Promise((ended) => {
    const stream = new EventSource(url("kiosk/scenes", { source }));
    let silence = setTimeout(end, SILENCE_MS);
    function end() {
      clearTimeout(silence);
      stream.close();
      ended();
    }
    stream.onerror = end;
    stream.addEventListener("scene", (event) => {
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
    await follow();
  } catch (refusal) {
    if (refusal.code === "token_needed") location.reload();
    if (!setup) fill(document.body, h("p.notice", refusal.message));
  }
  if (setup) receive(null);
  await pause(1000);
}
