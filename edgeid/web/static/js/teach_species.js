// One species: taking and uploading its pictures, specimen by specimen.

import { get, post, send, url } from "./api.js";
import { choose, confirmed, oneAtATime, toast } from "./dialogs.js";
import { count, fileButton, fill, h, icon, iconButton } from "./dom.js";
import { askText } from "./keyboard.js";
import { View } from "./live.js";
import { groupBy, mendPicture, taughtPhoto } from "./teach_picture.js";

const PLENTY = 6; // specimens
const DOUBTS = {
  blank: ["Nothing seems to be in view", "The tray may be empty, or the picture out of focus."],
  cut_off: ["Is all of it in view?", "It may cross the edge, or a hand may be in the picture."],
};

const view = new View("The sample");

/** Stops asking for the camera's frames. */
export const closeView = () => view.still(null);

/** Says what a species still lacks. Each further specimen also brings a picture. */
export function needs({ more_specimens: specimens, more_pictures: pictures }) {
  const wanted = [
    specimens && count(specimens, "more specimen"),
    pictures > specimens && count(pictures, "more picture"),
  ].filter(Boolean);
  return wanted.length
    ? h("span.needs", `Needs ${wanted.join(", ")}`)
    : h("span.needs.ready", icon("check"), "Ready");
}

/**
 * Returns the view's `element`, and `update` for when the `queue` of uploads has changed.
 *
 * `others` are the taught species. `go` opens one of them, or with no name the list.
 */
export function speciesView(name, { camera, queue, others, go }) {
  const [notices, progress, shelves] = [
    h(".notices"),
    h("p.progress", { "aria-live": "polite" }),
    h(".specimens"),
  ];
  let current = null; // the specimen that pictures go to; null starts a new one
  let pictures = [];
  let turn = 0; // only the newest listing is shown

  const next = h("button", { onclick: () => pick(null) }, icon("plus"), "Next specimen");

  function pick(specimen) {
    current = specimen;
    next.disabled = current === null;
    const groups = groupBy(pictures, "specimen");
    const mend = async (picture) =>
      (await mendPicture({ ...picture, species: name }, others, [...groups.keys()])) && reload();
    const thumbnail = (picture) =>
      h(
        "button.thumbnail",
        { "aria-label": "Move or remove this picture", onclick: () => mend(picture) },
        taughtPhoto(picture.id),
      );
    const shelf = ([label, own]) =>
      h(
        `.specimen.card.${label && label === current ? "current" : ""}`,
        h(
          "button.plain.label",
          { disabled: !label, onclick: () => pick(label) },
          label ?? "In no specimen",
          h("span.soft", own.length),
        ),
        h(".thumbnails", own.map(thumbnail)),
      );
    const fresh = h(
      ".specimen.card.current.fresh",
      h("b", groups.size ? "A new specimen" : "The first specimen"),
      h(
        "span.soft",
        "Another leaf or block is another specimen. Take about three pictures of each, and move it in between.",
      ),
    );
    fill(shelves, current === null && fresh, [...groups].reverse().map(shelf));
    if (camera) view.live();
    else view.still(pictures.length ? url(`teach/pictures/${pictures.at(-1).id}`) : null);
  }

  async function reload() {
    const query = { species: name };
    const mine = ++turn;
    const [lacking, listed] = await Promise.all([
      get("teach/species", query),
      get("teach/pictures", query),
    ]);
    if (mine !== turn || !element.isConnected) return;
    pictures = listed;
    const ready = !lacking.more_specimens && !lacking.more_pictures;
    const few = new Set(pictures.map((one) => one.specimen ?? one.id)).size < PLENTY;
    const hint = ready && few && h("span.soft", "More specimens give fewer unsure answers.");
    fill(progress, needs(lacking), hint);
    pick(pictures.some((picture) => picture.specimen === current) ? current : null);
  }

  const capture = oneAtATime(async () => {
    const { id, specimen, doubt } = await post("teach/capture", {
      species: name,
      specimen: current,
    });
    current = specimen;
    if (doubt) {
      const [title, cause] = DOUBTS[doubt];
      const unwanted = await choose(
        title,
        [taughtPhoto(id), cause],
        [
          ["Keep it", false],
          ["Remove it", true],
        ],
      );
      if (unwanted) await send("DELETE", `teach/pictures/${id}`);
    }
    await reload();
  });

  /** A batch is a new specimen, unless the person says that it belongs to the present one. */
  async function upload(files) {
    const several = files.length > 1;
    const choices = [
      current && [`More of ${current}`, { specimen: current }],
      several && ["Each is a different one", { apart: true }],
      [several ? "All of one specimen" : "A new specimen", {}],
    ].filter(Boolean);
    const question = [
      several ? "Are these of one specimen?" : "Which specimen is it?",
      "Pictures of one leaf or block must stay together, or the test of a new model would flatter it.",
    ];
    const batch = choices.length > 1 ? await choose(...question, choices) : {};
    for (const file of batch ? files : [])
      queue.add(`${file.name} for ${name}`, async () => {
        const query = { species: name, specimen: batch.specimen };
        const { specimen } = await post("teach/pictures", file, query);
        current = batch.specimen = batch.apart ? null : specimen;
      });
  }

  async function rename() {
    async function save(to) {
      await queue.finished();
      const change = (merge) => send("PATCH", "teach/species", { species: name, to, merge });
      return change(false).catch(async (refusal) => {
        if (refusal.code !== "name_taken") throw refusal;
        const text = `The pictures of ${name} will join those of ${to}.`;
        return (await confirmed("Merge the two species?", text, "Merge")) && change(true);
      });
    }
    const species = others.filter((other) => other.name !== name);
    const renamed = await askText("Name of the species", { value: name, species, save });
    if (!renamed) return;
    queue.forgetRetries(); // they would bring the old name back
    await go(renamed.species, { replace: true });
  }

  async function removeAll() {
    const text = "Training will leave it out. It can be restored from the list of species.";
    if (!(await confirmed(`Remove ${name}?`, text, "Remove"))) return;
    await queue.finished();
    await send("DELETE", "teach/species", undefined, { species: name });
    queue.forgetRetries();
    toast(`${name} is removed.`);
    await go(null, { replace: true });
  }

  const element = h(
    "section.one-species",
    h(
      ".heading",
      h("button.plain", { onclick: () => go() }, icon("back"), "Species"),
      h("h1", name),
      iconButton("edit", "Rename or merge", rename),
      iconButton("trash", "Remove the species", removeAll),
    ),
    h(
      ".stage",
      view.element,
      h(
        ".actions",
        camera && h("button.primary", { onclick: capture }, icon("camera"), "Capture"),
        next,
        fileButton(
          camera ? "button" : "button.primary",
          { multiple: true },
          upload,
          icon("upload"),
          "Upload",
        ),
      ),
    ),
    h(".side", progress, notices, shelves, h("p.soft", "Pictures are kept, without their location.")),
  );

  function update() {
    fill(notices, queue.notices());
    if (!queue.waiting) reload();
  }

  fill(notices, queue.notices());
  reload();
  return { element, update };
}
