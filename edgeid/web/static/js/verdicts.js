// How the operator's pages word a record, and show its printable report.

import { url } from "./api.js";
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
export const statusTag = ({ status, reason }) =>
  h(
    `span.tag.${status}`,
    status === "unsure" ? (DOUBTS[reason] ?? "Poor picture") : STATUSES[status],
  );

/** The candidates, each with its percentage where the server gives one. */
export const shortlist = ({ candidates }, percents) =>
  candidates.map(({ species }, place) => ({ species, percent: percents[place] }));

export const declaration = (record) =>
  record.declaration &&
  h(
    `p.declaration.${record.declaration}`,
    icon(record.declaration === "consistent" ? "check" : "warning"),
    `${DECLARATIONS[record.declaration]} ${record.declared}`,
  );

export const pictureOf = (record, size) => url(`records/${record.seq}/picture`, { size });

const times = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
export const when = (record) => times.format(new Date(record.time));

/** In a frame, since a kiosk's browser has no tabs to come back by. */
export function showReport(record) {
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
        { href: frame.src, download: `report-${record.seq}.html` },
        icon("download"),
        "Save",
      ),
      h("button.primary", { onclick: () => frame.contentWindow.print() }, icon("print"), "Print"),
    ),
  ]);
}
