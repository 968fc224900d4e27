// Sliders for the task's goals, and a pad and keys for a velocity.
// A velocity lasts only while it is repeated, so the rig comes to rest if this page goes.

const REPEAT = 100; // ms
const SETTLING = 700; // ms after a slider is moved, until the readings show its goal
const KEY_PUSH = 0.6; // of the limit, unless Shift is down
const [FORWARD, LEFT, TURN] = ["asked.forward", "asked.left", "asked.turn"];
const KEYS = {
  ArrowUp: [FORWARD, 1], KeyW: [FORWARD, 1], ArrowDown: [FORWARD, -1], KeyS: [FORWARD, -1],
  ArrowLeft: [TURN, 1], KeyA: [TURN, 1], ArrowRight: [TURN, -1], KeyD: [TURN, -1],
  KeyQ: [LEFT, 1], KeyE: [LEFT, -1],
};

const element = (id) => document.getElementById(id);
const clipped = (push) => Math.max(-1, Math.min(1, push));
const written = ({ value, unit }, digits) => (value === null ? "–" : `${value.toFixed(digits)} ${unit}`);

export class Goals {
  #send;
  #about = {};
  #sliders = new Map();
  #isEnabled = false;
  #keys = new Set(); // that are down
  #isShifted = false;
  #pointer = null; // its push on each axis, while the pad is held
  #isPushing = false;

  constructor(send) {
    this.#send = send;
    const pad = element("pad");
    pad.onpointerdown = (event) => {
      if (!this.#isEnabled || event.button) return;
      pad.setPointerCapture(event.pointerId);
      this.#point(event);
    };
    pad.onpointermove = (event) => this.#pointer && this.#point(event);
    pad.onlostpointercapture = pad.oncontextmenu = () => this.release();
    addEventListener("keydown", (event) => this.#onKey(event));
    addEventListener("keyup", (event) => this.#onKey(event));
    // A key that is let go in another window is never reported to this one.
    addEventListener("blur", () => this.release());
    addEventListener("pagehide", () => this.release());
    setInterval(() => this.#steer(), REPEAT);
  }

  show(about) {
    this.#about = about;
    element("goals").hidden = !(about.pad || about.has_point || Object.keys(about.sliders).length);
    element("steering").hidden = !about.pad;
    element("velocity").replaceChildren(...Object.entries(about.pad ?? {}).map(figure));
    for (const [name, goal] of Object.entries(about.sliders)) {
      const slider = this.#sliders.get(name) ?? this.#addSlider(name, goal);
      if (performance.now() > slider.heldUntil && goal.value !== null) slider.input.value = goal.value;
      slider.value.textContent = written(goal, 3);
    }
  }

  enable(isEnabled) {
    if (!isEnabled) this.release();
    this.#isEnabled = isEnabled;
    element("goals").disabled = !isEnabled;
    const { pad, has_point } = this.#about;
    const sideways = pad?.[LEFT] ? " Q and E go sideways." : "";
    const steering = `Drag the pad, or hold the arrows or W A S D.${sideways} Shift is full speed.`;
    const how = pad ? steering : has_point ? "Drag the handle in the 3D view, or a slider." : "";
    element("goal-hint").textContent = isEnabled ? how : "Arm the rig to set them.";
  }

  release() {
    this.#keys.clear();
    this.#pointer = null;
    this.#steer();
  }

  #addSlider(name, { low, high }) {
    const label = element("slider").content.firstElementChild.cloneNode(true);
    const slider = { input: label.querySelector("input"), value: label.querySelector(".value"), heldUntil: 0 };
    label.querySelector(".name").textContent = name;
    Object.assign(slider.input, { min: low, max: high, step: "any" });
    slider.input.oninput = () => {
      slider.heldUntil = performance.now() + SETTLING;
      this.#send({ [name]: slider.input.valueAsNumber });
    };
    element("sliders").append(label);
    this.#sliders.set(name, slider);
    return slider;
  }

  #point({ clientX, clientY }) {
    const { x, y, width, height } = element("pad").getBoundingClientRect();
    this.#pointer = { [FORWARD]: 1 - (2 * (clientY - y)) / height, [TURN]: 1 - (2 * (clientX - x)) / width };
  }

  #onKey(event) {
    this.#isShifted = event.shiftKey;
    // macOS reports no key as let go while Command is down.
    if (event.metaKey || event.ctrlKey || event.altKey) return this.release();
    if (!(this.#isEnabled && this.#about.pad && event.code in KEYS)) return;
    event.preventDefault();
    if (event.repeat) return; // so a key that was held through a stop must be pressed again
    event.type === "keydown" ? this.#keys.add(event.code) : this.#keys.delete(event.code);
    this.#steer();
  }

  // Once nothing is held it asks for rest one last time, and then leaves the rig to others.
  #steer() {
    const wasPushing = this.#isPushing;
    this.#isPushing = Boolean(this.#pointer) || this.#keys.size > 0;
    if (!(this.#isPushing || wasPushing)) return;
    const pushes = { [FORWARD]: 0, [LEFT]: 0, [TURN]: 0, ...this.#pointer };
    for (const [axis, sign] of [...this.#keys].map((key) => KEYS[key])) {
      pushes[axis] += sign * (this.#isShifted ? 1 : KEY_PUSH);
    }
    const scaled = ([axis, { low, high }]) => [axis, Math.abs(clipped(pushes[axis])) * (pushes[axis] > 0 ? high : low)];
    this.#send(Object.fromEntries(Object.entries(this.#about.pad).map(scaled)));
    element("knob").style.left = `${50 - 50 * clipped(pushes[TURN])}%`;
    element("knob").style.top = `${50 - 50 * clipped(pushes[FORWARD])}%`;
  }
}

function figure([name, goal]) {
  const box = document.createElement("div");
  box.appendChild(document.createElement("dt")).textContent = name;
  box.appendChild(document.createElement("dd")).textContent = written(goal, 2);
  return box;
}
