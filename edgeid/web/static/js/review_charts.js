// Totals as tiles and bar charts.

import { h, icon } from "./dom.js";
import { STATUSES } from "./verdicts.js";

const SPECIES_SHOWN = 12;
const RESULTS = {
  consistent: ["As declared"],
  inconsistent: ["Not as declared", "error"],
  cannot_tell: ["Cannot tell", "unsure"],
  not_declared: ["Nothing declared", "no_subject"],
};

const short = (number) =>
  number.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
const share = (part, whole) => `${Math.round((100 * part) / (whole || 1))}%`;

/** Each row is a label, a number and perhaps a class. */
function bars(title, note, rows, format = (count) => count.toLocaleString("en")) {
  const longest = Math.max(...rows.map(([, value]) => value), 1);
  const row = ([label, value, kind = ""]) =>
    h(
      "tr",
      h("th", { scope: "row" }, label),
      h("td.track", h(`span.${kind}`, { "--share": value / longest })),
      h("td", format(value)),
    );
  return h(
    "section.card.chart",
    h("h2", title),
    h("p.soft", note),
    rows.length ? h("table", rows.map(row)) : h("p", "None yet."),
  );
}

export function charts({
  records,
  samples,
  statuses,
  species,
  exits,
  operations,
  operations_saved: saved,
  ms,
}) {
  const verdicts =
    Object.keys(samples).length > 0 &&
    bars(
      "Samples",
      "Each one's latest verdict. The other charts count pictures, and no verdicts.",
      Object.entries(samples).map(([name, number]) => [RESULTS[name][0], number, RESULTS[name][1]]),
    );
  if (!records) return verdicts || h("p.empty", icon("review"), "There are no records to chart.");
  const named = Object.entries(species).sort((a, b) => b[1] - a[1]);
  const rest = named.splice(SPECIES_SHOWN);
  if (rest.length)
    named.push([`${rest.length} more`, rest.reduce((sum, [, it]) => sum + it, 0), "no_subject"]);
  const tile = (label, value) => h(".card", h("dt", label), h("dd", value));
  return [
    h(
      "dl.tiles",
      tile("Pictures", records.toLocaleString("en")),
      tile("Identified", share(statuses.identified ?? 0, records)),
      tile("CPU a picture", `${(ms / records).toFixed(1)} ms`),
      tile("Operations saved", share(saved, saved + operations)),
    ),
    h(
      ".charts",
      bars("Species", "As the model named them.", named),
      h(
        ".stack",
        verdicts,
        bars(
          "Answers",
          "",
          Object.entries(statuses).map(([name, it]) => [STATUSES[name], it, name]),
        ),
        bars(
          "Exits",
          "Easy pictures leave at an early, cheap level.",
          Object.entries(exits).map(([level, it]) => [`Level ${level}`, it]),
        ),
        bars(
          "Cost",
          "Operations for each picture.",
          [
            ["As run", operations / records],
            ["With no early exit", (operations + saved) / records, "no_subject"],
          ],
          short,
        ),
      ),
    ),
  ];
}
