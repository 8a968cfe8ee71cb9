// After a switch: lets the new model answer for the pictures that are already stored.

import { get, post } from "./api.js";
import { choose, oneAtATime, toast } from "./dialogs.js";
import { h, pause } from "./dom.js";

const identifyAgain = oneAtATime(async () => {
  const wanted = await choose(
    "Identify earlier pictures again?",
    "Each picture that is still stored gets the new model's answer. What a person has reviewed stands.",
    [
      ["All of them", {}],
      ["The unsure ones", { status: "unsure" }],
    ],
  );
  if (!wanted) return;
  let rerun = await post("teach/reidentify", wanted);
  toast("Identifying them again. You need not wait here.");
  for (; !rerun.ended; await pause(400)) rerun = await get(`teach/reidentify/${rerun.id}`);
  toast(rerun.summary, rerun.counts.failed > 0);
});

export const identifyAgainButton = () =>
  h("button", { onclick: identifyAgain }, "Identify earlier pictures again");
