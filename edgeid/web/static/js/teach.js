// The species that have been taught, and the way from them to a new model.

import { get, post, send } from "./api.js";
import { choose, confirmed, dialog, oneAtATime, toast } from "./dialogs.js";
import { count, fill, h, icon, pause, photo } from "./dom.js";
import { askText } from "./keyboard.js";
import { holdCamera, operatorPage } from "./operator.js";
import { Queue } from "./queue.js";
import { identifyAgainButton } from "./teach_again.js";
import { comparisonView, rivalOf } from "./teach_comparison.js";
import { mendPicture, showRemoved, taughtPhoto } from "./teach_picture.js";
import { closeView, needs, speciesView } from "./teach_species.js";

const { main, status } = await operatorPage("teach");
const commonNames = new Map(status.species.map((one) => [one.name, one.common_name]));
let state; // as GET /api/teach gives it
let opened = null; // a species' view, while one is open
let following = false;
let deep = null; // whether the next model gets the network; null leaves it as it is
const hold = status.camera && holdCamera(() => opened);

const notices = h(".notices");
const queue = new Queue("teach", () => {
  fill(notices, queue.notices());
  if (opened) opened.update();
  else if (!queue.waiting) refresh();
});
let turn = 0; // only the newest answer is shown

const taughtSpecies = () =>
  state.plan.species.map(({ name }) => ({ name, common_name: commonNames.get(name) ?? "" }));

async function refresh() {
  const mine = ++turn;
  const answer = await get("teach");
  if (mine !== turn && state) return;
  state = answer;
  fill(notices, queue.notices());
  if (!opened) fill(main, speciesList(), modelPanel());
  if (state.training.running) follow();
}

/** Shows what the address names: one species, or else the list. */
async function show() {
  const wanted = () => new URLSearchParams(location.search).get("species");
  const name = wanted();
  opened = null;
  closeView();
  if (!state?.plan.species.some((one) => one.name === name)) await refresh();
  // Going back may lead to a species that has since been renamed or removed.
  if (name !== wanted() || !state.plan.species.some((one) => one.name === name)) return;
  opened = speciesView(name, { camera: status.camera, queue, others: taughtSpecies(), go });
  fill(main, opened.element);
  scrollTo(0, 0);
  if (hold) hold();
}

async function go(species, { replace = false } = {}) {
  const address = species ? `?${new URLSearchParams({ species })}` : location.pathname;
  history[replace ? "replaceState" : "pushState"](null, "", address);
  if (replace) await refresh();
  await show();
}

async function addSpecies() {
  const taught = new Set(state.plan.species.map((one) => one.name));
  const species = status.species.filter((one) => !taught.has(one.name));
  const save = async (name) => name && (await post("teach/species", { species: name })).species;
  const name = await askText("Name of the species", { species, save });
  if (name) await go(name);
}

async function addReviewed() {
  const { added, faults } = await post("teach/reviewed");
  toast([`Added or moved ${count(added, "picture")}.`, ...faults.slice(0, 2)].join(" "), faults.length > 0);
  await refresh();
}

function speciesList() {
  const card = (species) =>
    h(
      "button.card.species",
      { onclick: () => go(species.name) },
      species.cover ? taughtPhoto(species.cover) : photo(),
      h(
        "span.words",
        h("b", [species.name, commonNames.get(species.name)].filter(Boolean).join(" · ")),
        h(
          "span.soft",
          `${count(species.specimens, "specimen")}, ${count(species.pictures, "picture")}`,
        ),
        needs(species),
      ),
    );
  const { species } = state.plan;
  return h(
    "section.taught",
    h(
      ".heading",
      h("h1", "Species"),
      h(
        species.length < 2 ? "button.primary" : "button",
        { onclick: addSpecies },
        icon("plus"),
        "Add a species",
      ),
    ),
    notices,
    state.reviewed > 0 &&
      h(
        ".callout.good",
        h("span", `${count(state.reviewed, "reviewed picture")} can be taught.`),
        h("button", { onclick: oneAtATime(addReviewed) }, "Add them"),
      ),
    species.length
      ? h(".species-list", species.map(card))
      : h(
          "ol.steps.card",
          h("li", "Add two or more species."),
          h("li", "Show it at least three specimens of each, and eight pictures in all."),
          h("li", "Train, look at the result, and switch over."),
        ),
    h(
      ".heading",
      h("p.soft.where", "The pictures are kept in ", h("code", state.photos)),
      h("button", { onclick: () => showRemoved().then(refresh) }, icon("trash"), "Removed"),
    ),
  );
}

function listed(names) {
  return names.length > 4
    ? `${names.slice(0, 3).join(", ")} and ${names.length - 3} more`
    : names.join(", ");
}

const train = oneAtATime(async () => {
  await queue.finished();
  await refresh();
  if (state.reviewed > 0) {
    const text = `${count(state.reviewed, "reviewed picture")} can be taught first.`;
    const add = await choose("Corrections are waiting", text, [
      ["Train without them", false],
      ["Add them and train", true],
    ]);
    if (add === undefined) return;
    if (add) await addReviewed();
  }
  const { forgotten } = state.plan;
  const warning = `The training pictures of ${listed(forgotten)} are not here, so the new model will not know ${forgotten.length > 1 ? "them" : "it"}. To keep a species, copy its pictures into ${state.photos} first. Nothing changes until you switch over, and you can roll back.`;
  if (
    forgotten.length &&
    !state.bundled &&
    !(await confirmed("The model in use cannot be extended", warning, "Train a new model"))
  )
    return;
  await post("teach/training", { forget: forgotten.length > 0, deep });
  await refresh();
});

const switchDeep = oneAtATime(async () => {
  const wanted = !(deep ?? state.deep);
  if (wanted) {
    const cost = await get("teach/deep");
    const minutes = Math.max(1, Math.round(cost.seconds / 60));
    const text = [
      `A large network then judges the hard pictures, in about ${cost.picture_ms} ms each.`,
      `Training will take about ${count(minutes, "minute")} and ${cost.megabytes} MB of memory; ${cost.free_megabytes} MB are free.`,
      cost.megabytes > cost.free_megabytes && "That is too little, so it will probably fail.",
      cost.download_megabytes && `The first time, it downloads ${cost.download_megabytes} MB.`,
    ];
    if (!(await confirmed("Train a deep model?", text.filter(Boolean).join(" "), "Switch it on")))
      return;
  }
  deep = wanted;
  await refresh();
});

async function follow() {
  if (following) return;
  following = true;
  try {
    for (let report = state.training; report.running; await pause(400)) {
      report = await get("teach/training").catch((refusal) =>
        refusal.code === "offline" ? report : Promise.reject(refusal),
      );
      main.querySelector("progress")?.setAttribute("value", report.share);
      main
        .querySelector(".stage-name")
        ?.replaceChildren(`${report.stage}… ${Math.round(report.share * 100)}%`);
    }
  } finally {
    following = false;
  }
  const trained = () => `${state.comparison?.new_sha256} ${state.comparison?.fingerprint}`;
  const before = trained();
  await refresh();
  if (!opened && state.comparison && trained() !== before) compare();
}

async function change(path, message) {
  try {
    toast(`${message} ${(await post(path)).model} is in use.`);
  } finally {
    await refresh();
  }
}

async function compare() {
  const wanted = await dialog(
    "comparison",
    rivalOf(state.comparison) ? "Old and new, side by side" : "The new model",
    (close) => {
      const body = h(".comparing");
      const mended = new Set();
      async function check({ picture: id, species, message: note }) {
        if (!(await mendPicture({ id, species, note }, taughtSpecies()))) return;
        mended.add(id);
        await refresh();
        draw();
      }
      const draw = () => fill(body, comparisonView(state, { close, check, mended }));
      return draw();
    },
  );
  if (wanted === "train") return train();
  if (wanted) await change("teach/switch", "Switched over.");
}

async function rollBack() {
  const { model, species } = await get("teach/roll-back");
  const lost = state.model?.species.filter((name) => !species.includes(name)) ?? [];
  const text = [
    `${model} knows ${count(species.length, "species", "species")}${lost.length ? `, and not ${listed(lost)}` : ""}.`,
    "Your pictures stay.",
  ].join(" ");
  if (await confirmed("Go back to the earlier model?", text, "Roll back"))
    await change("teach/roll-back", "Rolled back.");
}

function training() {
  const { plan, training: report, comparison, switched, outdated } = state;
  if (report.running) {
    const stop = () => send("DELETE", "teach/training");
    return [
      h("p.stage-name", `${report.stage}…`),
      h("progress", { value: report.share, "aria-label": "Training" }),
      h("p.soft", "Identifying goes on meanwhile."),
      h("button", { onclick: stop }, "Stop"),
    ];
  }
  const included = plan.species.filter((species) => species.included).length;
  const waiting = plan.species.length - included;
  const pending = comparison && !switched && !outdated;
  const summary = `${count(included, "species", "species")}, with ${count(plan.new_pictures, "new picture")}.${waiting ? ` Not ready, and left out: ${waiting}.` : ""}`;
  return [
    report.error && h("p.callout.bad", { role: "alert" }, report.error),
    h(
      "p.soft",
      plan.ready
        ? summary
        : included
          ? "One species is ready. Training needs two."
          : "Training needs two species that are ready.",
    ),
    plan.ready && h("button", { onclick: switchDeep }, `Deep model: ${(deep ?? state.deep) ? "on" : "off"}`),
    comparison &&
      outdated &&
      !switched &&
      h("p.callout", "The pictures have changed since the last training."),
    pending && h("button.primary", { onclick: compare }, "See the new model"),
    h(
      pending || (switched && !outdated) ? "button" : "button.primary",
      { onclick: train, disabled: !plan.ready },
      icon("teach"),
      pending ? "Train again" : "Train",
    ),
  ];
}

function modelPanel() {
  const { model, plan, earlier_model: earlier, switched } = state;
  const lost = plan.forgotten.length;
  const trouble = !state.bundled && plan.missing_pictures > 0;
  return h(
    plan.ready ? "aside.ready" : "aside",
    h("section.card", h("h2", "Training"), training()),
    h(
      "section.card.in-use",
      h("h2", "Model in use"),
      model
        ? h(
            "p",
            h("b", model.name),
            h("span.soft", ` · ${count(model.species.length, "species", "species")}`),
          )
        : h("p.soft", "None yet."),
      state.bundled && h("p.soft", "This is the demonstration model. Yours will replace it."),
      trouble &&
        lost > 0 &&
        h(
          "p.callout",
          `It cannot be extended: ${plan.species.some((one) => one.known) ? `the training pictures of ${lost} of its species` : "its training pictures"} are not here. A new model will know only the species on this page.`,
        ),
      trouble &&
        !lost &&
        h(
          "p.callout",
          `Of the pictures that it was trained on, ${plan.missing_pictures} ${plan.missing_pictures > 1 ? "are" : "is"} not here. A new model learns only from those on this page.`,
        ),
      switched && identifyAgainButton(),
      h(
        ".pair",
        switched && h("button", { onclick: compare }, "Results"),
        earlier && h("button", { onclick: rollBack }, icon("undo"), "Roll back"),
      ),
    ),
  );
}

addEventListener("popstate", show);
await show().catch((refusal) => fill(main, h("p.empty", icon("warning"), refusal.message)));
