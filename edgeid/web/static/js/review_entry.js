// One record in the history, where a tap confirms or corrects it.

import { get, post, send } from "./api.js";
import { dialog, oneAtATime, toast } from "./dialogs.js";
import { fill, h, icon, iconButton, percentText, photo } from "./dom.js";
import { askText } from "./keyboard.js";
import {
  declaration,
  headline,
  pictureOf,
  shortlist,
  showReport,
  statusTag,
  when,
} from "./verdicts.js";

const ON_THE_CARD = 3;
const MOST_DISSENTERS = 12;

export function entryCard(entry, species) {
  const { record } = entry;
  const card = h("article.entry-card.card", { "data-seq": record.seq });
  const choosers = new Map(); // each with the number of candidates that it offers
  const [tag, standing] = [h("span"), h(".standing")];
  let saved = Promise.resolve(); // taps are sent one after another, so that the last one counts

  function review(method, body) {
    const sent = saved.then(async () => {
      await send(method, `records/${record.seq}/correction`, body);
      Object.assign(entry, await get(`records/${record.seq}`));
      drawStanding();
      for (const [element, most] of choosers) drawChoices(element, most);
    });
    saved = sent.catch(() => {});
    return sent;
  }

  async function say(typed) {
    await review("POST", { species: typed });
    const name = entry.correction?.species;
    if (name && !species.some((known) => known.name === name))
      species.push({ name, common_name: "" });
    const verb = name === record.species ? "Confirmed" : "Saved";
    toast(name ? `${verb} as ${name}.` : "Saved as unknown.");
  }

  const undo = () => review("DELETE").then(() => toast("The correction is undone."));

  function drawStanding() {
    const overruled = entry.correction && entry.correction.species !== (record.species ?? "");
    const stands = entry.declaration;
    const plain = overruled && stands !== "inconsistent";
    fill(tag, plain ? h("span.tag", record.species ? "Corrected" : "Reviewed") : statusTag(record, stands));
    fill(standing, declaration(record, stands));
    card.classList.toggle("inconsistent", stands === "inconsistent");
  }

  function drawChoices(element, most) {
    const said = entry.correction?.species;
    const offered = shortlist(record, entry.percents).slice(0, most);
    if (said && !offered.some((candidate) => candidate.species === said))
      offered.splice(most - 1, 1, { species: said });
    const option = ({ species: name, percent }) =>
      h(
        "button.option",
        {
          "aria-pressed": said === name,
          onclick: () => say(name),
          "--share": (percent ?? 0) / 100,
        },
        icon("check"),
        h("span.name", name),
        percent != null && h("span.soft", percentText(percent)),
      );
    const other = () =>
      askText("Which species is it?", { species, save: (name) => name && say(name) });
    const focused = [...element.querySelectorAll("button")].indexOf(document.activeElement);
    fill(
      element,
      offered.map(option),
      h(
        ".others",
        h("button.plain", { onclick: other }, icon("edit"), "Another"),
        h("button.plain", { "aria-pressed": said === null, onclick: () => say(null) }, "Unknown"),
        entry.correction && iconButton("undo", "Undo the correction", undo),
      ),
    );
    element.querySelectorAll("button")[focused]?.focus();
    card.classList.toggle("reviewed", !!entry.correction);
    return element;
  }

  function choices(most) {
    if (record.status === "error") return h("p.soft.cause", record.message);
    const element = h(".choices");
    choosers.set(element, most);
    return drawChoices(element, most);
  }

  /** Takes a misfiled picture out of its sample's verdict, or puts it back. */
  function withdrawal(picture) {
    const button = h("button.withdraw");
    const draw = () => {
      const action = picture.withdrawn ? "Put back in" : "Withdraw from";
      fill(button, `${action} ${picture.votes_in}`);
      return button;
    };
    button.onclick = oneAtATime(async () => {
      const path = `records/${picture.record.seq}/withdrawal`;
      Object.assign(picture, await post(path, { withdrawn: !picture.withdrawn }));
      toast(picture.withdrawn ? "Withdrawn. A new verdict follows." : "It counts again.");
      draw();
    });
    return picture.votes_in && draw();
  }

  /** The pictures that keep a verdict from being clear, each to be reviewed or withdrawn. */
  async function dissenters() {
    if (!record.dissenting?.length) return [];
    const { entries } = await get("records", { sample: record.sample, limit: 1000 });
    const cards = entries
      .filter((picture) => record.dissenting.includes(picture.record.id))
      .slice(0, MOST_DISSENTERS)
      .map((picture) =>
        h(".dissenter", picture.record.path, entryCard(picture, species), withdrawal(picture)),
      );
    return cards.length ? [h("h3", "Dissenting pictures"), cards, h("h3", "The whole sample")] : [];
  }

  async function details() {
    const dissenting = await dissenters();
    const { cost } = record;
    const facts = {
      Time: when(record),
      Source: record.source,
      File: record.path,
      Page: record.page,
      Sample: record.sample,
      Model: record.model,
      Cost:
        record.level &&
        `level ${record.level}, ${(cost.feature_ops + cost.classifier_ops).toLocaleString("en")} operations, ${cost.ms.toFixed(1)} ms`,
    };
    dialog("details", `Record ${record.seq}: ${headline(record)}`, () => [
      h(
        ".left",
        photo(entry.has_picture && pictureOf(record)),
        h(
          "dl",
          Object.entries(facts).map(([name, value]) => value && [h("dt", name), h("dd", value)]),
        ),
      ),
      h(
        ".right",
        record.status !== "error" && record.message && h("p.soft", record.message),
        standing,
        dissenting,
        choices(5),
        h("button", { onclick: () => showReport(record) }, icon("print"), "Report"),
        withdrawal(entry),
      ),
    ]);
  }

  const label = record.sample
    ? `${record.fused_from ? "Verdict on" : "Sample"} ${record.sample}${record.path ? `, ${record.path}` : ""}`
    : (record.path ?? record.source);
  drawStanding();
  return fill(
    card,
    h(
      "button.opener",
      { onclick: oneAtATime(details), "aria-label": `Details of record ${record.seq}` },
      photo(entry.has_picture && pictureOf(record, "small")),
      tag,
      h("span.caption", h("b", label), when(record)),
    ),
    choices(ON_THE_CARD),
  );
}
