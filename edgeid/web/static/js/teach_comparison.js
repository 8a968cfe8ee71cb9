// How the old and the new model did on the same held-out pictures.

import { url } from "./api.js";
import { count, h, photo } from "./dom.js";

const FEW = 30; // pictures, below which one more or less changes the story
const PARTS = ["right", "unsure", "wrong"];

function side(title, { total }) {
  const part = (name) => total[name] > 0 && h(`span.${name}`, { "--part": total[name] });
  return h(
    ".side.card",
    h("h3", title),
    h(
      "p.figure",
      h("b", `${Math.round((100 * total.best_guess_right) / total.pictures)}%`),
      h("span.soft", " best guess right"),
    ),
    h(".parts", PARTS.map(part)),
    h(
      "p.legend",
      PARTS.map((name) => h(`span.${name}`, `${total[name]} ${name}`)),
    ),
  );
}

function bySpecies(old, fresh) {
  const cell = (score, rival) =>
    h(
      `td.${rival && score.best_guess_right < rival.best_guess_right ? "worse" : ""}`,
      `${score.best_guess_right} of ${score.pictures}`,
    );
  const row = ([name, score]) =>
    h(
      "tr",
      h("th", { scope: "row" }, name),
      old && (old.unknown.includes(name) ? h("td.soft", "not taught") : cell(old.species[name])),
      cell(score, old?.species[name]),
    );
  return h(
    "table",
    h("tr", h("th", "Best guess right"), old && h("th", "Old"), h("th", "New")),
    Object.entries(fresh.species).map(row),
  );
}

/** An old model that knows none of the species is no measure of the new one. */
export const rivalOf = ({ old }) =>
  old && old.unknown.length < Object.keys(old.species).length ? old : null;

export function comparisonView({ comparison, switched, bundled }, close) {
  const { new: fresh, forgotten, findings } = comparison;
  const old = rivalOf(comparison);
  const tested = fresh.total.pictures;
  const worse =
    old &&
    (fresh.total.best_guess_right < old.total.best_guess_right ||
      fresh.total.wrong > old.total.wrong);
  const method = [
    `Tested on ${count(tested, "picture")} of specimens that were kept out of training${old ? " for both" : ""}.`,
    tested < FEW && "So few give only a rough idea.",
    old?.unknown.length > 0 &&
      `The old model was never taught ${old.unknown.length} of these species.`,
    comparison.old_rebuilt && "For this test, the old model was trained again without those pictures.",
    `The model that you get has learnt from all ${comparison.pictures} pictures.`,
  ];
  return [
    h(
      ".scroll",
      tested
        ? [
            h(".sides", old && side("Old", old), side("New", fresh)),
            h("p.soft", method.filter(Boolean).join(" ")),
          ]
        : h("p.callout", "No specimen could be kept aside for a fair test. Add more specimens."),
      worse &&
        h("p.callout.bad", "The new model made more mistakes than the old one on these pictures."),
      forgotten.length > 0 &&
        !(bundled || switched) &&
        h("p.callout", `The new model does not know ${forgotten.length} of the old one's species.`),
      !comparison.enough &&
        h(
          "p.callout",
          "With so few pictures it is cautious, and says unsure more readily. More specimens help.",
        ),
      findings.length > 0 && h("h3", "Pictures to check"),
      findings.map((doubt) =>
        h(
          "p.finding",
          photo(url(`teach/pictures/${doubt.picture}`)),
          h("span", h("b", doubt.species), ` ${doubt.message}`),
        ),
      ),
      tested > 0 && bySpecies(old, fresh),
    ),
    !switched &&
      h(
        ".buttons",
        h("button", { onclick: () => close(false) }, "Not now"),
        h("button.primary", { onclick: () => close(true) }, "Switch over"),
      ),
  ];
}
