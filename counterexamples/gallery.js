// Steps through the run on a counterexample page. Without this script the page shows the whole run.
"use strict";

function stepThrough(run) {
  const all = (selector) => [...run.querySelectorAll(selector)];
  const steps = all(".steps button");
  const last = steps.length - 1;
  // The page opens on the whole picture; from there, the first step forward starts the run again.
  let current = last;
  let started = false;

  function show(step) {
    current = Math.max(0, Math.min(last, step));
    steps.forEach((button, index) => button.setAttribute("aria-current", index === current ? "step" : "false"));
    all(".state").forEach((state, index) => (state.hidden = index !== current));
    for (const part of all("[data-frame]")) {
      const frame = Number(part.dataset.frame);
      part.classList.toggle("later", frame > current);
      part.classList.toggle("current", started && frame === current);
    }
    run.querySelector("output").textContent = `Step ${current} of ${last}`;
    run.querySelector("[data-move='1']").textContent = started ? "Next →" : "Start →";
  }

  function go(step) {
    started = true;
    show(step);
    all(".current .now").forEach(reveal);
  }

  const move = (by) => go(!started && by > 0 ? 0 : current + by);
  const keys = { ArrowLeft: () => move(-1), ArrowRight: () => move(1), Home: () => go(0), End: () => go(last) };

  steps.forEach((button, index) => button.addEventListener("click", () => go(index)));
  all("[data-move]").forEach((button) => button.addEventListener("click", () => move(Number(button.dataset.move))));
  document.addEventListener("keydown", (event) => {
    const modified = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
    if (!modified && Object.hasOwn(keys, event.key) && !event.target.closest?.("pre")) {
      event.preventDefault();
      keys[event.key]();
    }
  });
  run.querySelector(".controls").hidden = false;
  show(last);
}

// Sideways only: on a narrow screen the picture scrolls, and the page must stay where it is.
function reveal(column) {
  const frame = column.closest(".scroll");
  const [inner, outer] = [column.getBoundingClientRect(), frame.getBoundingClientRect()];
  frame.scrollLeft += (inner.left + inner.right - outer.left - outer.right) / 2;
}

if (document.querySelector(".stepper")) stepThrough(document.querySelector(".run"));
