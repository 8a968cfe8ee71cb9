// One sample at a time: its id, several fields of it, then one verdict and a report.

import { get, post } from "./api.js";
import { oneAtATime, toast } from "./dialogs.js";
import { count, fileButton, fill, h, icon, iconButton, percentText, photo } from "./dom.js";
import { field } from "./keyboard.js";
import { View } from "./live.js";
import { holdCamera, operatorPage } from "./operator.js";
import { Queue } from "./queue.js";
import {
  declaration,
  headline,
  isPoor,
  pictureOf,
  shortlist,
  showReport,
  statusTag,
} from "./verdicts.js";

const { main, status } = await operatorPage("bench");
const keeps = status.camera || (await get("kiosk")).keeps_uploads;
const kept = keeps ? "Pictures are kept, without their location." : "";
const blank = () => ({ sample: "", declared: "", fields: [], verdict: null });
// Kept by the browser too, so that a sample outlasts a restart or a sign-out.
let work = JSON.parse(sessionStorage.getItem("bench")) ?? blank();

const view = new View("The sample");
const sample = field("Sample id", { placeholder: "Type or scan", value: work.sample });
const declared = field(
  "Declared species",
  { placeholder: "Optional", value: work.declared },
  status.species,
);
const [strip, buttons, result] = [
  h(".strip"),
  h(".actions"),
  h(".result.card", { "aria-live": "polite" }),
];
const notices = h(".notices");
const form = h(".form", sample.element, declared.element, buttons);
const queue = new Queue("bench", draw);
let finishing = false;

function named() {
  if (work.sample) return true;
  toast("Give the sample an id first.", true);
  sample.input.focus();
  return false;
}

function add(record) {
  if (!record.candidates.length) throw new Error(record.message);
  if (record.sha256 && work.fields.some((field) => field.sha256 === record.sha256))
    return toast(`${record.path ?? "That picture"} is a field already, and counts once.`, true);
  work.fields.push(record);
  if (record.status !== "identified") toast(record.message, true);
  draw();
  strip.scrollLeft = strip.scrollWidth;
}

// Only the verdict carries the declaration, so no field can contradict a changed one.
const capture = oneAtATime(async () => {
  const { sample } = work;
  if (named()) await queue.now("The capture", async () => add(await post("capture", { sample })));
});

function upload(files) {
  const { sample } = work;
  for (const file of named() ? files : [])
    queue.add(file.name, async () => add(await post("identify", file, { sample, name: file.name })));
}

const question = () => ({
  records: work.fields.map((record) => record.seq),
  declared: work.declared || null,
});

/** Resolves to the verdict on all that is on screen, or to null if a picture failed meanwhile. */
async function verdictOnScreen() {
  const { failed } = queue;
  for (;;) {
    await queue.finished();
    if (queue.failed > failed || !work.fields.length) return null;
    const asked = question();
    const entry = await get(`records/${(await post("samples", asked)).seq}`);
    if (!queue.waiting && JSON.stringify(asked) === JSON.stringify(question())) return entry;
  }
}

const finish = oneAtATime(async () => {
  finishing = true;
  draw();
  try {
    const entry = await verdictOnScreen();
    Object.assign(work, { verdict: entry?.record, percents: entry?.percents });
  } finally {
    finishing = false;
    draw();
  }
  result.querySelector(".primary")?.focus();
});

function reopen() {
  work.verdict = null;
  draw();
  buttons.firstChild.focus();
}

function startOver() {
  work = blank();
  sample.input.value = declared.input.value = "";
  queue.forgetFailures();
  sample.input.focus();
}

function tile(record) {
  const drop = () => {
    work.fields.splice(work.fields.indexOf(record), 1);
    draw();
  };
  const words = isPoor(record) ? "Poor picture" : headline(record);
  return h(
    `figure.${work.verdict?.dissenting?.includes(record.id) ? "unsure" : record.status}`,
    { title: record.path },
    photo(pictureOf(record, "small")),
    h("figcaption", `${work.verdict ? `${record.path ?? record.seq}: ` : ""}${words}`),
    !work.verdict && iconButton("close", "Leave this field out", drop),
  );
}

function drawResult(verdict) {
  const row = (candidate) =>
    h(
      "p.option",
      { "--share": (candidate.percent ?? 0) / 100 },
      h("span.name", candidate.species),
      candidate.percent != null && h("span.soft", percentText(candidate.percent)),
    );
  fill(
    result,
    h(
      "p.about",
      statusTag(verdict),
      h("span.soft", `${verdict.sample} · ${count(verdict.counted, "field")} counted`),
    ),
    h("h1", headline(verdict)),
    declaration(verdict),
    verdict.message && h("p.soft", verdict.message),
    h(".choices", shortlist(verdict, work.percents).slice(0, 3).map(row)),
    h(
      ".actions",
      h("button", { onclick: () => showReport(verdict) }, icon("print"), "Report"),
      h("button", { onclick: reopen }, "Add or change"),
      h("button.primary.next", { onclick: startOver }, "Next sample"),
    ),
  );
}

const verdictButton = h("button.finish", { onclick: finish });
const captureButton =
  status.camera && h("button.primary.big", { onclick: capture }, icon("camera"), "Capture a field");
fill(
  buttons,
  captureButton,
  fileButton(
    status.camera ? "button" : "button.primary.big",
    { multiple: true },
    upload,
    icon("upload"),
    "Upload",
  ),
  verdictButton,
);

function save() {
  [work.sample, work.declared] = [sample.input.value.trim(), declared.input.value.trim()];
  sessionStorage.setItem("bench", JSON.stringify(work));
}

function draw() {
  if (queue.waiting) work.verdict = null;
  const { fields, verdict } = work;
  save();
  sample.input.disabled = fields.length + queue.waiting > 0;
  verdictButton.disabled = !sample.input.disabled;
  fill(verdictButton, icon("check"), finishing && queue.waiting ? "Verdict follows…" : "Verdict");
  fill(notices, queue.notices());
  fill(
    strip,
    fields.length
      ? fields.map(tile)
      : h("p.soft", `Take three or more fields from different places on the sample. ${kept}`),
  );
  [form.hidden, result.hidden] = [!!verdict, !verdict];
  if (verdict) drawResult(verdict);
  else fill(result);
  if (status.camera) view.live();
  else view.still(fields.length ? pictureOf(fields.at(-1)) : null);
}

// A barcode scanner types the id and then Enter.
for (const [{ input }, next] of [
  [sample, declared.input],
  [declared, buttons.firstChild],
]) {
  input.addEventListener("input", save);
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    next.focus();
  });
}

if (status.model) {
  fill(main, h(".stage", view.element, notices, strip), form, result);
  if (status.camera) holdCamera();
  draw();
  sample.input.focus();
} else {
  fill(
    main,
    h(
      "p.empty",
      icon("teach"),
      "There is no model yet.",
      h("a.button.primary", { href: "/teach" }, "Teach the first species"),
    ),
  );
}
