"use strict";
// Positions are metres east and north of the middle of the picture.
// The state is the list of the reviewer's steps, so undoing drops one, and a reload plays them again.

const data = JSON.parse(document.getElementById("data").textContent);
const STORAGE_KEY = `aerialscan-review-${data.questions.checksum}`;
const ANSWERS_NAME = `${data.name.replace(/\.gpkg$/i, "")}.answers.json`;
const SAME_CAR_METRES = 1.1;
const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, 1], arrowdown: [0, -1] };
const VERDICTS = { y: "car", n: "false", u: "unsure", t: "twice" };

const byId = (id) => document.getElementById(id);
const distance = (a, b) => Math.hypot(a.east - b.east, a.north - b.north);
const asPoint = ([east, north]) => ({ east, north });

let steps = storedSteps();
let part = steps.at(-1)?.part ?? "cars";
let aim = null;
let dotsHidden = false;

function storedSteps() {
  try {
    return JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? [];
  } catch {
    return [];
  }
}

function storeSteps() {
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(steps));
  } catch {
    say("This browser keeps nothing for the page, so save the answers before you close or reload it.");
    window.onbeforeunload = (event) => event.preventDefault();
  }
}

/** The answers so far, in order, and the marks in the plot that is still open. */
function replayed() {
  const state = { cars: [], plots: [], marks: [] };
  for (const step of steps) {
    if (step.part === "cars") {
      state.cars.push(step.verdict);
    } else if (step.marks) {
      state.marks = step.marks;
    } else {
      state.plots.push({ marks: state.marks, unsure: step.unsure });
      state.marks = [];
    }
  }
  return state;
}

function question() {
  return data[part]?.[replayed()[part].length];
}

function take(step) {
  steps.push({ part, ...step });
  storeSteps();
}

function say(text) {
  byId("notice").textContent = text;
}

function undo() {
  part = steps.pop()?.part ?? part;
  storeSteps();
}

function save() {
  const state = replayed();
  const padded = (name) => data[name].map((_, index) => state[name][index] ?? null);
  const answers = { ...data.questions, result: data.name, cars: padded("cars"), plots: padded("plots") };
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(answers)], { type: "application/json" }));
  link.download = ANSWERS_NAME;
  link.click();
  say(`Look for ${ANSWERS_NAME} among your downloads.`);
}

function isCounted({ east, north }) {
  return byId("overlay").querySelector(".counted").isPointInFill(new DOMPoint(east, -north));
}

/** On bare ground: missed, then doubtful, then nothing. On a found car: crossed out, then not. */
function mark(at) {
  const { marks } = replayed();
  const [nearest] = [...marks, ...question().found.map(asPoint)]
    .filter((other) => distance(other, at) < SAME_CAR_METRES)
    .sort((a, b) => distance(a, at) - distance(b, at));
  const others = marks.filter((other) => other !== nearest);
  if (nearest?.verdict === "missed") {
    take({ marks: [...others, { ...nearest, verdict: "doubtful" }] });
  } else if (nearest?.verdict) {
    take({ marks: others });
  } else if (isCounted(nearest ?? at)) {
    take({ marks: [...others, { ...(nearest ?? at), verdict: nearest ? "false" : "missed" }] });
  } else {
    say("Only cars whose middle is in the bright area count.");
  }
}

function moveAim([east, north], metres) {
  const within = (value) => Math.max(-1, Math.min(1, value / limit)) * limit;
  const limit = data.plotMetres / 2 - 0.25;
  const from = aim ?? { east: 0, north: 0 };
  aim = { east: within(from.east + east * metres), north: within(from.north + north * metres) };
}

function pressInPlot(key, fine) {
  if (key in ARROWS) {
    moveAim(ARROWS[key], fine ? 0.5 : 2);
  } else if (key === " ") {
    // The first press only shows where a mark would go.
    if (aim) mark(aim);
    else moveAim([0, 0], 0);
  } else if (key === "h") {
    dotsHidden = !dotsHidden;
  } else if (key === "enter" || key === "u") {
    take({ unsure: key === "u" });
    aim = null;
    dotsHidden = false;
  }
}

function press(key, fine = false) {
  say("");
  if (key === "z" || key === "backspace") undo();
  else if (key === "s") save();
  else if (key === "1" || key === "2") part = key === "1" ? "cars" : "plots";
  else if (part === "plots") pressInPlot(key, fine);
  else if (part === "cars" && key in VERDICTS && (key !== "t" || question().found.length)) {
    take({ verdict: VERDICTS[key] });
  }
  show();
}

function draw(tag, className, attributes) {
  const shape = document.createElementNS(byId("overlay").namespaceURI, tag);
  for (const [name, value] of Object.entries({ class: className, ...attributes })) shape.setAttribute(name, value);
  byId("overlay").append(shape);
}

function drawCased(tag, className, attributes) {
  draw(tag, "casing", attributes);
  draw(tag, className, attributes);
}

/** Four strokes that point at a place from a distance, and leave the place itself clear. */
function drawTicks(className, { east, north }, from, to) {
  const strokes = Object.values(ARROWS).map(
    ([x, y]) => `M${east + x * from} ${y * from - north}L${east + x * to} ${y * to - north}`,
  );
  drawCased("path", className, { d: strokes.join("") });
}

function drawPlot({ rings }, marks, side) {
  const counted = rings.map((ring) => `M${ring.map(([east, north]) => `${east} ${-north}`).join("L")}Z`).join("");
  draw("path", "outside", { d: `M${-side} ${-side}H${side}V${side}H${-side}Z${counted}` });
  draw("path", "counted", { d: counted });
  for (const { east, north, verdict } of dotsHidden ? [] : marks) {
    if (verdict === "false") drawCased("path", verdict, { d: `M${east - 0.8} ${-north - 0.8}l1.6 1.6m0 -1.6l-1.6 1.6` });
    else drawCased("circle", verdict, { cx: east, cy: -north, r: SAME_CAR_METRES });
  }
  if (aim) drawTicks("aim", aim, 0.6, 2);
}

function showPicture(asked, marks) {
  const side = part === "cars" ? data.chipMetres : data.plotViewMetres;
  byId("picture").src = asked.picture;
  byId("overlay").replaceChildren();
  byId("overlay").setAttribute("viewBox", `${-side / 2} ${-side / 2} ${side} ${side}`);
  for (const [east, north] of dotsHidden && part === "plots" ? [] : asked.found) {
    draw("circle", "found", { cx: east, cy: -north, r: side / 130 });
  }
  if (part === "cars") drawTicks("tick", { east: 0, north: 0 }, 4, 5.5);
  else drawPlot(asked, marks, side);
  byId("twice").hidden = !asked.found.length;
}

function show() {
  const state = replayed();
  part = [part, "cars", "plots"].find((name) => name !== "done" && state[name].length < data[name].length) ?? "done";
  for (const name of ["cars", "plots"]) {
    const tab = byId(`tab-${name}`);
    tab.setAttribute("aria-current", name === part);
    tab.querySelector("span").textContent = `${state[name].length}/${data[name].length}`;
    tab.querySelector("progress").value = data[name].length ? state[name].length / data[name].length : 1;
  }
  for (const name of ["cars", "plots", "done"]) byId(name).hidden = name !== part;
  byId("undo").disabled = !steps.length;
  byId("stage").hidden = part === "done";
  byId("stage").className = part;
  if (part !== "done") showPicture(question(), state.marks);
}

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isForButton = event.target.matches("button") && (key === "enter" || key === " ");
  if (isForButton || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z" && key !== "s")) return;
  if (key in ARROWS || [" ", "backspace", "s"].includes(key)) event.preventDefault();
  // A key that is held down must not answer for pictures that nobody saw.
  if (!event.repeat || key in ARROWS) press(key, event.shiftKey);
});

for (const button of document.querySelectorAll("button")) {
  button.addEventListener("click", () => press(button.dataset.key));
  // A click leaves the focus alone, so that Enter and Space keep their meaning.
  button.addEventListener("mousedown", (event) => event.preventDefault());
}

byId("overlay").addEventListener("click", (event) => {
  if (part !== "plots") return;
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(byId("overlay").getScreenCTM().inverse());
  say("");
  dotsHidden = false;
  mark({ east: Math.round(x * 100) / 100, north: Math.round(-y * 100) / 100 });
  show();
});

// The same page may be open in another tab.
window.addEventListener("storage", () => {
  steps = storedSteps();
  show();
});

// A name that a shell would take apart is not offered for pasting.
const plain = (name, otherwise) => (/^[\p{L}\p{N}_][\p{L}\p{N}_.-]*$/u.test(name) ? name : otherwise);
byId("name").textContent = `Review of ${data.name}`;
byId("command").textContent =
  `aerialscan review ${plain(data.name, "RESULT.gpkg")} --answers ${plain(ANSWERS_NAME, "ANSWERS.json")}`;
show();
