// How the operator's pages word a record, and show its printable report.

import { send, url } from "./api.js";
import { dialog, toast } from "./dialogs.js";
import { h, icon } from "./dom.js";

export const STATUSES = {
  identified: "Identified",
  unsure: "Unsure",
  no_subject: "Nothing seen",
  error: "Error",
};
export const DECLARATIONS = {
  consistent: "Consistent with",
  inconsistent: "Not consistent with",
  cannot_tell: "Cannot tell if it is",
};

export const headline = (record) =>
  record.species ?? (record.genus ? `${record.genus}, species unsure` : STATUSES[record.status]);

const DOUBTS = { close_call: "Close call", unfamiliar: "Unfamiliar", disagreement: "Disagreement" };

/** Any other reason to be unsure is a fault of the picture. */
export const isPoor = ({ status, reason }) => status === "unsure" && !(reason in DOUBTS);

/** A name is no good news on a sample that is not what was declared, so then that is said. */
export function statusTag(record, stands = record.declaration) {
  const { status, reason } = record;
  if (stands === "inconsistent") return h("span.tag.error", "Not as declared");
  if (stands === "cannot_tell" && status === "identified")
    return h("span.tag.unsure", "Not cleared");
  const words = isPoor(record) ? "Poor picture" : (DOUBTS[reason] ?? STATUSES[status]);
  return h(`span.tag.${status}`, words);
}

/** The candidates, each with its percentage where the server gives one. */
export const shortlist = ({ candidates }, percents) =>
  candidates.map(({ species }, place) => ({ species, percent: percents[place] }));

/** `stands` is the declaration's result, which a person's correction may have changed. */
export const declaration = (record, stands = record.declaration) =>
  stands &&
  h(
    `p.declaration.${stands}`,
    icon(stands === "consistent" ? "check" : "warning"),
    `${DECLARATIONS[stands]} ${record.declared}`,
  );

export const pictureOf = (record, size) => url(`records/${record.seq}/picture`, { size });

const times = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
export const when = (record) => times.format(new Date(record.time));

/** In a frame, since a kiosk's browser has no tabs to come back by. */
export async function showReport(record) {
  await send("PUT", "session"); // a frame could not ask for the PIN
  const name = ["report", record.sample, record.seq].filter(Boolean).join("-");
  const frame = h("iframe", { src: url(`records/${record.seq}/report`), title: "Report" });
  frame.onload = () => {
    if (frame.contentDocument.contentType !== "application/json") return;
    const { message } = JSON.parse(frame.contentDocument.querySelector("pre").textContent);
    frame.closest("dialog").close();
    toast(message, true);
  };
  dialog("report", "Report", () => [
    frame,
    h(
      ".buttons",
      h(
        "a.button",
        { href: frame.src, download: `${name}.html` },
        icon("download"),
        "Save",
      ),
      h("button.primary", { onclick: () => frame.contentWindow.print() }, icon("print"), "Print"),
    ),
  ]);
}
