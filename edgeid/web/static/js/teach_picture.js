// Mending the taught pictures: moving or removing one, and restoring those that were removed.

import { get, post, send, url } from "./api.js";
import { dialog, oneAtATime, toast } from "./dialogs.js";
import { count, fill, h, icon, photo } from "./dom.js";
import { askText } from "./keyboard.js";

export const taughtPhoto = (id) => photo(url(`teach/pictures/${id}`));

export const groupBy = (pictures, key) =>
  pictures.reduce((groups, picture) => {
    if (!groups.has(picture[key])) groups.set(picture[key], []);
    groups.get(picture[key]).push(picture);
    return groups;
  }, new Map());

/**
 * Resolves to true if the picture was moved or removed.
 *
 * `others` are the species to offer, and `specimens` those of its own that it may join.
 */
export function mendPicture({ id, species, specimen, note }, others, specimens = []) {
  const move = (to) => send("PATCH", `teach/pictures/${id}`, to);
  return dialog("mending", [species, specimen].filter(Boolean).join(", "), (close) => {
    const step = (work) => oneAtATime(async () => (await work()) && close(true));
    const toSpecies = () =>
      askText("Which species is it?", {
        species: others.filter(({ name }) => name !== species),
        save: async (name) => name && (await move({ species: name })),
      });
    const remove = async () => {
      await send("DELETE", `teach/pictures/${id}`);
      toast("Removed. It can be restored from the list of species.");
      return true;
    };
    const target = h(
      "select",
      { "aria-label": "Specimen" },
      h("option", { value: "" }, "A new specimen"),
      specimens.map((name) => name && name !== specimen && h("option", { value: name }, name)),
    );
    const toSpecimen = () => move({ species, specimen: target.value || null });
    return [
      taughtPhoto(id),
      h(
        ".ways",
        note && h("p", note),
        h("button", { onclick: step(toSpecies) }, icon("edit"), "Move to another species"),
        specimens.length > 0 &&
          h(".pair", target, h("button", { onclick: step(toSpecimen) }, "Move there")),
        h("button", { onclick: step(remove) }, icon("trash"), "Remove"),
      ),
    ];
  });
}

/** Lists what was removed, by species. Resolves when the list is closed. */
export async function showRemoved() {
  const list = h(".removed-list");
  const restore = (species, id) =>
    oneAtATime(async () => {
      const { restored, faults } = await post("teach/restore", { species, id });
      const words = [`Restored ${count(restored, "picture")}.`, ...faults.slice(0, 2)];
      toast(words.join(" "), faults.length > 0);
      await draw();
    });
  const thumbnail = ({ species, id }) =>
    h(
      "button.thumbnail",
      { "aria-label": "Restore this picture", onclick: restore(species, id) },
      taughtPhoto(id),
    );
  const shelf = ([species, own]) =>
    h(
      ".card",
      h(
        ".heading",
        h("b", species),
        h("button", { onclick: restore(species) }, icon("undo"), "Restore all"),
      ),
      h(".thumbnails", own.map(thumbnail)),
    );
  async function draw() {
    const groups = [...groupBy(await get("teach/removed"), "species")];
    const hint = groups.length ? "Tap a picture to restore it." : "Nothing is removed.";
    fill(list, h("p.soft", hint), groups.map(shelf));
  }
  await draw();
  await dialog("removed", "Removed pictures", () => list);
}
