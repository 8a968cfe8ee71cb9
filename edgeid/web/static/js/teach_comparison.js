// How the old and the new model did on the same held-out pictures.

import { count, h } from "./dom.js";
import { taughtPhoto } from "./teach_picture.js";

const ROUGH = 0.1; // a share that may be so much higher than was measured gets a warning
const PARTS = ["right", "unsure", "wrong"];
const HEADLINES = {
  better: ["good", "The new model is better"],
  worse: ["bad", "The new model is worse"],
  bolder: ["", "The new model names more pictures, both rightly and wrongly"],
  warier: ["", "The new model names fewer pictures, both rightly and wrongly"],
  too_few: ["", "The test was too small to tell which model is better"],
  alike: ["good", "The two models do about equally well"],
};

const counts = (right, wrong, pictures) =>
  `${right} right, ${wrong} wrong and ${pictures - right - wrong} unsure`;

/** One finding for the species that both models know, or else the new model's counts alone. */
function headline({ outcome, difference, new: { total } }) {
  if (!outcome) {
    const figures = counts(total.right, total.wrong, total.pictures);
    return h("p.callout.headline.neutral", h("b", `The new model's answers: ${figures}.`));
  }
  const [kind, words] = HEADLINES[outcome];
  const { named_rightly: right, named_wrongly: wrong, only_new: added } = difference;
  return h(
    `p.callout.headline.${kind}`,
    h("b", `${words}${added.length ? ", on the species that both know" : ""}.`),
    `Of ${count(right.pictures, "picture")}, it has ${counts(right.new, wrong.new, right.pictures)}; the old one has ${counts(right.old, wrong.old, right.pictures)}.`,
    added.length > 0 && ` It also knows ${count(added.length, "more species", "more species")}.`,
  );
}

function side(title, { total }) {
  const part = (name) => total[name] > 0 && h(`span.${name}`, { "--part": total[name] });
  return h(
    ".side.card",
    h("h3", title),
    h(
      "p.figure",
      h("b", `${Math.round((100 * total.right) / total.pictures)}%`),
      h("span.soft", " named rightly"),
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

/** `check` opens a doubtful picture, and `mended` holds those that have been seen to. */
export function comparisonView({ comparison, switched, bundled, outdated }, { close, check, mended }) {
  const { new: fresh, forgotten, specimens, unsure_at_most: atMost } = comparison;
  const findings = comparison.findings.filter((doubt) => !mended.has(doubt.picture));
  const old = rivalOf(comparison);
  const tested = fresh.total.pictures;
  const method = [
    `Tested on ${count(tested, "picture")} of specimens that were kept out of training${old ? " for both" : ""}.`,
    comparison.old_sha256 &&
      !comparison.old &&
      "The old model has seen them, so it could not be tested fairly.",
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
            headline(comparison),
            atMost > fresh.total.unsure / tested + ROUGH &&
              h(
                "p.callout",
                `With only ${count(specimens, "specimen")} to test on, these figures are rough: up to ${Math.round(100 * atMost)}% of new specimens may come out unsure.`,
              ),
            h(".sides", old && side("Old", old), side("New", fresh)),
            h("p.soft", method.filter(Boolean).join(" ")),
          ]
        : h("p.callout", "No specimen could be kept aside for a fair test. Add more specimens."),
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
          "button.finding",
          { onclick: () => check(doubt) },
          taughtPhoto(doubt.picture),
          h("span", h("b", doubt.species), ` ${doubt.message}`),
        ),
      ),
      tested > 0 && bySpecies(old, fresh),
    ),
    !switched &&
      h(
        ".buttons",
        h("button", { onclick: () => close(false) }, "Not now"),
        outdated
          ? h("button.primary", { onclick: () => close("train") }, "Pictures changed: train again")
          : h("button.primary", { onclick: () => close(true) }, "Switch over"),
      ),
  ];
}
