// Files on their way to the daemon. None is dropped in silence, even if the page is left.

import { count, h, icon } from "./dom.js";

const queues = [];

/** Whether this page has work under way that leaving it would cut short. */
export const isBusy = () => queues.some((queue) => queue.waiting > 0);

export class Queue {
  #key;
  #changed;
  #waiting = new Set();
  #last = Promise.resolve();
  #failed;

  /** `changed` is called whenever `notices` would differ. */
  constructor(key, changed) {
    [this.#key, this.#changed] = [`${key} unsent`, changed];
    this.#failed = JSON.parse(sessionStorage.getItem(this.#key)) ?? [];
    queues.push(this);
  }

  get waiting() {
    return this.#waiting.size;
  }

  get failed() {
    return this.#failed.length;
  }

  /** Runs `work` after what was added before. If it fails, the rest still runs. */
  add(name, work) {
    this.#last = this.#run({ name, work }, this.#last);
  }

  /** Runs `work` at once, as a capture must. It is not offered again, since its moment has passed. */
  now(name, work) {
    return this.#run({ name, work, once: true });
  }

  /** Resolves when nothing is under way. */
  async finished() {
    while (this.waiting) await Promise.all([...this.#waiting].map((job) => job.done));
  }

  forgetFailures() {
    this.#failed = [];
    this.#save();
  }

  /** Keeps the failures listed, but no longer offers to send them again. */
  forgetRetries() {
    for (const job of this.#failed) job.once = true;
  }

  notices() {
    const again = this.#failed.filter((job) => job.work && !job.once);
    const retry = () => {
      this.#failed = this.#failed.filter((job) => !again.includes(job));
      for (const job of again) this.add(job.name, job.work);
    };
    return [
      this.waiting > 0 &&
        h("p.callout.busy", { role: "status" }, `Sending ${count(this.waiting, "picture")}…`),
      this.failed > 0 &&
        h(
          ".callout.bad.failures",
          { role: "alert" },
          h("b", icon("warning"), `${count(this.failed, "picture")} could not be added`),
          h(
            "ul",
            this.#failed.map((job) => h("li", `${job.name}: ${job.fault}`)),
          ),
          h(
            ".buttons",
            again.length > 0 && h("button", { onclick: retry }, "Try again"),
            h("button", { onclick: () => this.forgetFailures() }, "Dismiss"),
          ),
        ),
    ];
  }

  #run(job, before) {
    job.done = Promise.resolve(before)
      .then(job.work)
      .catch((error) => void this.#failed.push({ ...job, fault: error.message }))
      .finally(() => {
        this.#waiting.delete(job);
        this.#save();
      });
    this.#waiting.add(job);
    this.#save();
    return job.done;
  }

  /** Stores what the next page should say if this one ends now. */
  #save() {
    const cut = "The page was left before it had arrived. Please choose it again.";
    const unsent = [...this.#failed, ...this.#waiting].map(({ name, fault = cut }) => ({
      name,
      fault,
    }));
    sessionStorage.setItem(this.#key, JSON.stringify(unsent));
    this.#changed();
  }
}
