// One sample at a time: its id, several fields of it, then one verdict and a report.

import { get, post } from "./api.js";
import { oneAtATime, toast } from "./dialogs.js";
import { count, fileButton, fill, h, icon, iconButton, percentText, photo } from "./dom.js";
import { field } from "./keyboard.js";
import { View } from "./live.js";
import { holdCamera, operatorPage } from "./operator.js";
import { declaration, headline, pictureOf, shortlist, showReport, statusTag } from "./verdicts.js";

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
const form = h(".form", sample.element, declared.element, buttons);

function labels() {
  [work.sample, work.declared] = [sample.input.value.trim(), declared.input.value.trim()];
  return { sample: work.sample, declared: work.declared || null };
}

function named() {
  if (labels().sample) return true;
  toast("Give the sample an id first.", true);
  sample.input.focus();
  return false;
}

function add(record) {
  if (record.candidates.length) work.fields.push(record);
  if (record.status !== "identified") toast(record.message, true);
  draw();
  strip.scrollLeft = strip.scrollWidth;
}

const capture = oneAtATime(async () => named() && add(await post("capture", labels())));

async function upload(files) {
  for (const file of named() ? files : []) add(await post("identify", file, labels()));
}

const finish = oneAtATime(async () => {
  const verdict = await post("samples", {
    records: work.fields.map((record) => record.seq),
    declared: labels().declared,
  });
  const { percents } = await get(`records/${verdict.seq}`);
  Object.assign(work, { verdict, percents });
  draw();
  result.querySelector(".primary").focus();
});

function startOver() {
  work = blank();
  sample.input.value = declared.input.value = "";
  draw();
  sample.input.focus();
}

function tile(record) {
  const drop = () => {
    work.fields.splice(work.fields.indexOf(record), 1);
    draw();
  };
  return h(
    `figure.${work.verdict?.dissenting?.includes(record.id) ? "unsure" : record.status}`,
    photo(pictureOf(record, "small")),
    h("figcaption", `${work.verdict ? `${record.seq}: ` : ""}${headline(record)}`),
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
      h("span.soft", `${verdict.sample} · ${count(verdict.counted, "field")}`),
    ),
    h("h1", headline(verdict)),
    declaration(verdict),
    verdict.message && h("p.soft", verdict.message),
    h(".choices", shortlist(verdict, work.percents).slice(0, 3).map(row)),
    h(
      ".actions",
      h("button", { onclick: () => showReport(verdict) }, icon("print"), "Report"),
      h("button.primary", { onclick: startOver }, "Next sample"),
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

function draw() {
  const { fields, verdict } = work;
  sessionStorage.setItem("bench", JSON.stringify(work));
  sample.input.disabled = fields.length > 0;
  verdictButton.disabled = !fields.length;
  fill(verdictButton, icon("check"), "Verdict");
  fill(
    strip,
    fields.length
      ? fields.map(tile)
      : h("p.soft", `Take three or more fields from different places on the sample. ${kept}`),
  );
  [form.hidden, result.hidden] = [!!verdict, !verdict];
  if (verdict) drawResult(verdict);
  if (status.camera) view.live();
  else view.still(fields.length ? pictureOf(fields.at(-1)) : null);
}

// A barcode scanner types the id and then Enter.
sample.input.onkeydown = (event) => event.key === "Enter" && declared.input.focus();
declared.input.onkeyup = (event) =>
  event.key === "Enter" && declared.input.value && buttons.firstChild.focus();

if (status.model) {
  fill(main, h(".stage", view.element, strip), form, result);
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
