// Steps through the run on a witness's page. Without this script the page shows the whole run.
"use strict";

function stepThrough(run) {
  const all = (selector) => [...run.querySelectorAll(selector)];
  const steps = all(".steps button");
  const controls = run.querySelector(".controls");
  const last = steps.length - 1;
  let current = 0;

  function show(step) {
    current = Math.max(0, Math.min(last, step));
    steps.forEach((button, index) => button.setAttribute("aria-current", index === current ? "step" : "false"));
    all(".state").forEach((state, index) => (state.hidden = index !== current));
    for (const part of all("[data-frame]")) {
      const frame = Number(part.dataset.frame);
      part.classList.toggle("later", frame > current);
      part.classList.toggle("current", frame === current);
    }
    controls.querySelector("output").textContent = `Step ${current} of ${last}`;
    controls.querySelector("p").replaceChildren(...steps[current].cloneNode(true).childNodes);
    // Not `disabled`, which would take the focus away from a button that has just been pressed.
    controls.querySelector("[data-move='-1']").setAttribute("aria-disabled", current === 0);
    controls.querySelector("[data-move='1']").setAttribute("aria-disabled", current === last);
    all(".current .now").forEach(centre);
  }

  function go(step) {
    show(step);
    // Replaced, so that the browser's Back leaves the page and does not undo each step.
    history.replaceState(null, "", `#step-${current}`);
    // Where the list is not beside the state, to follow it would push both state and picture out of view.
    const [list, state] = [...run.querySelector(".stepper").children];
    if (list.offsetTop !== state.offsetTop) return;
    steps[current].style.scrollMarginBottom = `${controls.offsetHeight + 8}px`;
    steps[current].scrollIntoView({ block: "nearest" });
  }

  const fromAddress = () => show(Number(/^#step-(\d+)$/.exec(location.hash)?.[1] ?? 0));
  const move = (by) => go(current + by);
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
  window.addEventListener("hashchange", fromAddress);
  controls.hidden = false;
  fromAddress();
}

// Sideways only: on a narrow screen the picture scrolls, and the page must stay where it is.
function centre(column) {
  const frame = column.closest(".scroll");
  const [inner, outer] = [column.getBoundingClientRect(), frame.getBoundingClientRect()];
  frame.scrollLeft += (inner.left + inner.right - outer.left - outer.right) / 2;
}

if (document.querySelector(".stepper")) stepThrough(document.querySelector(".run"));
