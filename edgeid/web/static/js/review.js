// The history: which records are listed, and the filters that narrow them.

import { get, send, url } from "./api.js";
import { charts } from "./review_charts.js";
import { dialog, oneAtATime } from "./dialogs.js";
import { count, fill, h, icon } from "./dom.js";
import { field } from "./keyboard.js";
import { operatorPage } from "./operator.js";
import { entryCard } from "./review_entry.js";
import { DECLARATIONS, STATUSES } from "./verdicts.js";

const PAGE = 24;
const TABS = {
  unsure: ["Unsure", { status: "unsure", reviewed: false }, "No unsure picture is waiting."],
  all: ["All", {}, "There are no records yet. They appear as pictures are identified."],
  reviewed: ["Reviewed", { reviewed: true }, "Nothing has been confirmed or corrected yet."],
  charts: ["Charts", {}],
};
const FILTERS = ["status", "source", "species", "sample", "from", "to", "declaration", "path"];

// Asked for at once, beside the sign-in check, which saves a round trip.
const early = !location.search && get("records", { ...TABS.unsure[1], limit: PAGE }).catch(() => null);
const { main, status } = await operatorPage("review");
const [tools, content] = [h(".tools"), h(".content")];
let tab = "unsure";
let filters = {};
let turn = 0;

/** The days are the operator's own, and records' times are UTC. */
function query() {
  const midnight = (day, later) => {
    const moment = new Date(`${day}T00:00`);
    moment.setDate(moment.getDate() + later);
    return moment.toJSON();
  };
  const { from, to, ...rest } = filters;
  return {
    ...rest,
    since: from && midnight(from, 0),
    until: to && midnight(to, 1),
    ...TABS[tab][1],
  };
}

async function editFilters() {
  const select = (label, name, options) =>
    h(
      "label.field",
      h("span", label),
      h(
        "select",
        { name },
        [["", "Any"], ...options].map(([value, text]) =>
          h("option", { value, selected: value === filters[name] }, text),
        ),
      ),
    );
  const day = (label, name) =>
    h(
      "label.field",
      h("span", label),
      h("input", { type: "date", name, value: filters[name], max: "9999-01-01" }),
    );
  const typed = (label, name, species) =>
    field(label, { name, value: filters[name] }, species).element;
  const chosen = await dialog("filters", "Filter the records", (close) => {
    const onsubmit = (event) => {
      event.preventDefault();
      const typed = [...new FormData(event.target)].map(([name, value]) => [name, value.trim()]);
      close(Object.fromEntries(typed.filter(([, value]) => value)));
    };
    return h(
      "form",
      { onsubmit },
      select("Status", "status", Object.entries(STATUSES)),
      select(
        "Source",
        "source",
        status.sources.map((name) => [name, name]),
      ),
      typed("Species", "species", status.species),
      typed("Sample id", "sample"),
      day("From", "from"),
      day("To", "to"),
      select(
        "Declared species",
        "declaration",
        Object.entries(DECLARATIONS).map(([name, words]) => [name, `${words} the declared one`]),
      ),
      typed("Part of the file name", "path"),
      h(
        ".buttons",
        h("button", { type: "button", onclick: () => close({}) }, "Clear"),
        h("button.primary", "Apply"),
      ),
    );
  });
  if (!chosen) return;
  const widens = chosen.status || chosen.species || chosen.declaration;
  await go(tab === "unsure" && widens ? "all" : tab, chosen);
}

/** A link could not ask for the PIN if the sign-in has ended, so a request goes first. */
async function download(event) {
  event.preventDefault();
  const { href } = event.currentTarget;
  await send("PUT", "session");
  h("a", { href, download: true }).click();
}

function drawTools(wanted) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const active = Object.keys(filters).length;
  // A spreadsheet that writes 0,5 also expects semicolons.
  const separator = (0.5).toLocaleString().includes(",") ? ";" : null;
  fill(
    tools,
    h(
      ".tabs",
      Object.entries(TABS).map(([name, [label]]) =>
        h("button", { "aria-pressed": name === tab, onclick: () => go(name, filters) }, label),
      ),
    ),
    h(
      active ? "button.on" : "button",
      { onclick: editFilters },
      icon("filter"),
      active ? count(active, "filter") : "Filter",
    ),
    h(
      "a.button",
      { href: url("records.csv", { ...wanted, separator, zone }), onclick: download },
      icon("download"),
      "CSV",
    ),
  );
}

function list(first, wanted) {
  const [cards, more] = [h(".entries"), h("button.more", "Show older ones")];
  let before;
  function add(page) {
    cards.append(...page.entries.map((entry) => entryCard(entry, status.species)));
    before = page.entries.at(-1)?.record.seq;
    more.hidden = !page.more;
  }
  more.onclick = oneAtATime(async () =>
    add(await get("records", { ...wanted, before, limit: PAGE })),
  );
  add(first);
  const nothing = Object.keys(filters).length ? "No record fits these filters." : TABS[tab][2];
  return first.entries.length ? [cards, more] : h("p.empty", icon("review"), nothing);
}

/** Shows the tab and the filters that the address holds, so that a reload and Back keep them. */
async function show(ready = null) {
  const [mine, address] = [++turn, new URLSearchParams(location.search)];
  tab = Object.hasOwn(TABS, address.get("tab")) ? address.get("tab") : "unsure";
  filters = Object.fromEntries([...address].filter(([name]) => FILTERS.includes(name)));
  const wanted = query();
  drawTools(wanted);
  if (!ready) fill(content);
  const answer =
    ready ??
    (await (tab === "charts"
      ? get("summary", wanted)
      : get("records", { ...wanted, limit: PAGE })));
  if (mine !== turn) return;
  // Cards stay when they are reviewed, so later pages and the CSV must hold them too.
  if (tab === "unsure") drawTools(Object.assign(wanted, { as_of: answer.as_of }));
  fill(content, tab === "charts" ? charts(answer) : list(answer, wanted));
}

function go(tab, filters) {
  history.pushState(null, "", `?${new URLSearchParams({ tab, ...filters })}`);
  return show();
}

addEventListener("popstate", () => show());
fill(main, tools, content);
if (location.search) await show();
else {
  const unsure = (await early) ?? (await get("records", { ...query(), limit: PAGE }));
  history.replaceState(null, "", `?tab=${unsure.entries.length ? "unsure" : "all"}`);
  await show(unsure.entries.length ? unsure : null);
}
