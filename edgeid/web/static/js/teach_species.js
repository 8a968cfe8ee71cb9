// One species: taking and uploading its pictures, specimen by specimen.

import { get, post, send, url } from "./api.js";
import { choose, confirmed, oneAtATime, toast } from "./dialogs.js";
import { count, fileButton, fill, h, icon, iconButton, photo } from "./dom.js";
import { askText } from "./keyboard.js";
import { View } from "./live.js";

const PLENTY = 6; // specimens
const DOUBTS = {
  blank: ["Nothing seems to be in view", "The tray may be empty, or the picture out of focus."],
  cut_off: ["Is all of it in view?", "It may cross the edge, or a hand may be in the picture."],
};

const view = new View("The sample");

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

export function speciesView(name, { camera, close }) {
  const [title, progress, shelves] = [
    h("h1", name),
    h("p.progress", { "aria-live": "polite" }),
    h(".specimens"),
  ];
  let current = null; // the specimen that pictures go to; null starts a new one
  let pictures = [];

  const next = h("button", { onclick: () => pick(null) }, icon("plus"), "Next specimen");

  function pick(specimen) {
    current = specimen;
    next.disabled = current === null;
    const groups = new Map();
    for (const picture of pictures) {
      if (!groups.has(picture.specimen)) groups.set(picture.specimen, []);
      groups.get(picture.specimen).push(picture);
    }
    const thumbnail = (picture) =>
      h(
        "button.thumbnail",
        { "aria-label": "Remove this picture", onclick: () => remove(picture) },
        photo(url(`teach/pictures/${picture.id}`)),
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
    let lacking;
    [lacking, pictures] = await Promise.all([
      get("teach/species", query),
      get("teach/pictures", query),
    ]);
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
        [photo(url(`teach/pictures/${id}`)), cause],
        [
          ["Keep it", false],
          ["Remove it", true],
        ],
      );
      if (unwanted) await send("DELETE", `teach/pictures/${id}`);
    }
    await reload();
  });

  async function upload(files) {
    const question = [
      "Are these of one specimen?",
      "Pictures of one leaf or block must stay together, or the test of a new model would flatter it.",
    ];
    const together =
      files.length === 1 ||
      (await choose(...question, [
        ["Each is a different one", false],
        ["All of one specimen", true],
      ]));
    if (together === undefined) return;
    const faults = [];
    for (const [place, file] of files.entries()) {
      fill(progress, `Uploading ${place + 1} of ${files.length}…`);
      try {
        const added = await post("teach/pictures", file, {
          species: name,
          specimen: together ? current : null,
        });
        current = together ? added.specimen : null;
      } catch (refusal) {
        faults.push(`${file.name}: ${refusal.message}`);
      }
    }
    await reload();
    if (faults.length)
      await choose(
        `${count(faults.length, "picture")} of ${files.length} could not be added`,
        faults.join("\n"),
        [["OK", true]],
      );
  }

  async function remove(picture) {
    const preview = [
      photo(url(`teach/pictures/${picture.id}`)),
      "It moves to the folder .removed, where training does not look.",
    ];
    if (!(await confirmed("Remove this picture?", preview, "Remove"))) return;
    await send("DELETE", `teach/pictures/${picture.id}`);
    await reload();
  }

  async function rename() {
    const save = async (to) =>
      (await send("PATCH", "teach/species", { species: name, to })).species;
    name = title.textContent =
      (await askText("Name of the species", { value: name, species: [], save })) ?? name;
    await reload();
  }

  async function removeAll() {
    if (
      !(await confirmed(
        `Remove ${name}?`,
        "Its pictures move to the folder .removed, where training does not look.",
        "Remove",
      ))
    )
      return;
    await send("DELETE", "teach/species", undefined, { species: name });
    toast(`${name} is removed.`);
    await leave();
  }

  function leave() {
    view.still(null);
    return close();
  }

  reload();
  return h(
    "section.one-species",
    h(
      ".heading",
      h("button.plain", { onclick: leave }, icon("back"), "Species"),
      title,
      iconButton("edit", "Rename", rename),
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
    h(".side", progress, shelves, h("p.soft", "Pictures are kept, without their location.")),
  );
}
