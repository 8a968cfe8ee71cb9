// Typing on a touch screen that has no keyboard. A real one, or a barcode scanner, works as well.

import { dialog } from "./dialogs.js";
import { fill, h, icon, iconButton, isPhone } from "./dom.js";

const LETTERS = ["1234567890", "qwertyuiop", "asdfghjkl-", "zxcvbnm."];
const OTHERS = ["áàâãäåæçéè", "êëíîïñóôõö", "øúüßšžčł×'", "()_/#&+,"];
const SUGGESTIONS = 30;

const folded = (text) =>
  text.normalize("NFD").replace(/\p{M}/gu, "").replaceAll("_", " ").toLowerCase();

function keyboard(input, capitalise) {
  // Keys must not take the caret out of the field.
  const board = h(".keyboard", { onmousedown: (event) => event.preventDefault() });
  let rows = LETTERS;
  let shifted = capitalise && !input.value;
  const key = (spec, label, onclick, name) =>
    h(`button.${spec}`, { type: "button", tabindex: -1, onclick, "aria-label": name }, label);

  function type(text, back = 0) {
    const { selectionStart: start, selectionEnd: end } = input;
    input.setRangeText(text, start === end ? Math.max(start - back, 0) : start, end, "end");
    input.dispatchEvent(new Event("input"));
  }

  function draw(newRows, newShifted) {
    if (board.firstChild && newRows === rows && newShifted === shifted) return;
    [rows, shifted] = [newRows, newShifted];
    const cased = (letter) => (shifted && letter !== "ß" ? letter.toUpperCase() : letter);
    const keys = rows.map((row) =>
      [...row].map(cased).map((letter) => key("letter", letter, () => type(letter))),
    );
    fill(
      board,
      keys.slice(0, 3),
      key(shifted ? "special.on" : "special", icon("shift"), () => draw(rows, !shifted), "Shift"),
      keys[3],
      key("special", icon("erase"), () => type("", 1), "Backspace"),
      key(
        "special.wide",
        rows === LETTERS ? "á ç #" : "abc",
        () => draw(rows === LETTERS ? OTHERS : LETTERS, shifted),
        "Other characters",
      ),
      key("space", "", () => type(" "), "Space"),
      h("button.primary.wide", { tabindex: -1 }, "Done"),
    );
  }

  input.addEventListener("input", () => draw(LETTERS, capitalise && !input.value));
  draw(rows, shifted);
  return board;
}

/** Resolves to the text, or undefined. `species` are offered as they match; `save` may refuse. */
export function askText(title, { value = "", species, save = (text) => text } = {}) {
  return dialog("typing", title, (close) => {
    const input = h("input", {
      value,
      "aria-label": title,
      autofocus: true,
      autocomplete: "off",
      spellcheck: "false",
      maxlength: 200,
    });
    const [offers, fault] = [h(".offers"), h("p.fault", { role: "alert" })];
    let saving = false;
    async function finish(text) {
      if (saving) return;
      saving = true;
      try {
        close(await save(text.trim()));
      } catch (refusal) {
        fault.textContent = refusal.message;
      }
      saving = false;
    }
    input.oninput = () => {
      const typed = folded(input.value.trim());
      const fitting = (species ?? []).filter((known) =>
        folded(`${known.name} ${known.common_name}`).includes(typed),
      );
      fill(
        offers,
        fitting
          .slice(0, SUGGESTIONS)
          .map((known) =>
            h("button.chip", { type: "button", onclick: () => finish(known.name) }, known.name),
          ),
      );
      fault.textContent = "";
    };
    input.oninput();
    input.setSelectionRange(value.length, value.length);
    const onsubmit = (event) => {
      event.preventDefault();
      finish(input.value);
    };
    return h(
      "form",
      { onsubmit },
      input,
      fault,
      species?.length > 0 && offers,
      isPhone ? h("button.primary", "Done") : keyboard(input, !!species),
    );
  });
}

/** A labelled text field. A finger on it, or its button, brings up the keyboard. */
export function field(label, attributes = {}, species = undefined) {
  const input = h("input", {
    "aria-label": label,
    autocomplete: "off",
    spellcheck: "false",
    maxlength: 200,
    ...attributes,
  });
  async function open() {
    const text = input.disabled ? undefined : await askText(label, { value: input.value, species });
    if (text === undefined) return;
    input.value = text;
    input.dispatchEvent(new Event("input"));
  }
  input.onclick = (event) => {
    if (event.pointerType === "touch" && !isPhone) open();
  };
  const element = h(
    ".field",
    h("span", label),
    h(
      ".entry",
      input,
      (species || !isPhone) && iconButton("keyboard", `Keyboard for ${label}`, open),
    ),
  );
  return { element, input };
}
