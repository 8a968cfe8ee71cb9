// What the kiosk says beside the picture. Every word comes from the text file.

import { url } from "./api.js";
import { fill, h, icon, percentText, photo } from "./dom.js";

const CHOICES = 3;
const LONG_NOTE = 110; // letters; beside more, the runners-up give up their pictures at 800 x 480
const STILL_IN_THE_RUNNING = 3; // percent

export const notice = (text, title, hint) =>
  h(".notice", h("h1", text[title]), hint && h("p", text[hint]));

export function verdictPanel(verdict, text, source) {
  const root = h(".verdict");
  const reference = (card) =>
    photo(card.has_reference && url("reference", { species: card.species, source }));

  function named(card, badge) {
    const title = card.common_name || card.species;
    const longestWord = Math.max(...title.split(" ").map((word) => word.length));
    return [
      h(
        ".named",
        h(
          ".words",
          badge,
          h("h1", { "--letters": Math.max(longestWord, title.length / 1.8, 8) }, title),
          card.common_name && h("p.latin", card.species),
        ),
        card.has_reference && reference(card),
      ),
      card.note && h(card.note.length > LONG_NOTE ? "p.note.long" : "p.note", card.note),
    ];
  }

  /** Replaces the overview until the visitor goes back. */
  function choose(content) {
    const back = h(
      "button.back",
      { onclick: () => overview().querySelector(".candidate").focus() },
      icon("back"),
      text.back,
    );
    fill(root, content, back).className = "verdict chosen";
    back.focus();
  }

  function candidate(card) {
    const open = () => choose(named(card, h("p.badge", text.compare)));
    const share = card.percent != null && h("span.share", percentText(card.percent));
    return h(
      "button.candidate",
      { onclick: open },
      reference(card),
      h("span.name", card.common_name || card.species),
      share,
    );
  }

  const shelf = (title, cards) =>
    h(".shelf", title && h("h2", title), h(".candidates", cards.slice(0, CHOICES).map(candidate)));

  function overview() {
    const { status, reason, genus, candidates } = verdict;
    const [best, ...others] = candidates;
    root.className = `verdict ${reason === "close_call" ? "choice" : ""}`;
    if (status === "identified") {
      const sure = text.sure.replace("{percent}", percentText(best.percent));
      return fill(
        root,
        named(best, h("p.badge", icon("check"), `${text.identified} · ${sure}`)),
        shelf(text.runners_up, others),
      );
    }
    if (reason === "close_call") {
      const rivals = candidates.filter(
        (card, place) => place < 2 || card.percent >= STILL_IN_THE_RUNNING,
      );
      const badge = genus ? text.genus.replace("{genus}", () => genus) : text.unsure;
      return fill(
        root,
        h(
          ".words",
          h("p.badge", badge),
          h("h1.question", text.which),
          h("p.note", text.close_call),
        ),
        shelf(null, rivals),
        h(
          "button.none",
          { onclick: () => choose(notice(text, "none_title", "none_hint")) },
          text.none_of_these,
        ),
      );
    }
    const title = { unsure: "unsure", no_subject: "nothing", error: "failed" }[status];
    const advice = reason in text ? reason : status === "error" ? "unreadable" : "try_again";
    return fill(
      root,
      notice(text, title, advice),
      reason === "unfamiliar" && shelf(text.nearest, candidates),
    );
  }

  return overview();
}
