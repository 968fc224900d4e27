// Small charts of the last few seconds. Names and units are a rig owner's, and stay text.

const WIDTH = 1000; // of the SVG's viewBox
const HEIGHT = 100;
const MARGIN = 4;
const GAP = 0.5; // s between two points that no line joins
const COMMANDS = ["sent", "asked", "recorded"]; // kinds of line

const brief = (value) => String(Number(value.toPrecision(3)));
const scaleMark = (value) => (value && Math.abs(value) < 1e-3 ? value.toExponential(0) : brief(value));
const amount = (value, unit) => (value === null ? "none" : `${brief(value)} ${unit}`);

class Chart {
  constructor(parent, name) {
    this.element = document.getElementById("chart").content.firstElementChild.cloneNode(true);
    this.lines = new Map();
    this.write(".name", name.replaceAll("_", " "));
    parent.append(this.element);
  }

  write(selector, text) {
    this.element.querySelector(selector).textContent = text;
  }

  line(kind) {
    if (!this.lines.has(kind)) {
      const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
      path.classList.add(kind);
      this.element.querySelector("svg")[kind === "predicted" ? "append" : "prepend"](path);
      this.lines.set(kind, { kind, path, points: [] });
    }
    return this.lines.get(kind);
  }

  // A point is [seconds, value], with null for a value that is not finite.
  add({ unit, lines, speed, command_unit, error, tolerance }) {
    for (const [kind, points] of Object.entries(lines)) {
      this.line(kind).points = this.line(kind).points.concat(points);
    }
    this.unit ||= unit;
    this.commandUnit ||= command_unit; // only on a joint's chart
    const newest = (lines.measured ?? (this.commandUnit ? undefined : lines.sent))?.at(-1)[1];
    if (lines.predicted) {
      this.showError(error, tolerance, unit);
    } else if (newest !== undefined) {
      this.write(".value", amount(newest, unit) + (speed ? `, ${speed[0]?.toFixed(2) ?? "no"} ${speed[1]}` : ""));
    }
  }

  predict({ lines, error, tolerance, unit } = {}) {
    this.line("predicted").points = lines?.predicted ?? [];
    this.showError(error, tolerance, unit);
  }

  showError(error, tolerance, unit) {
    const isBeyond = tolerance != null && error > tolerance;
    const limit = isBeyond ? `, over ${brief(tolerance)}` : "";
    this.write(".error", error == null ? "" : `prediction off by ${Number(error.toPrecision(2))} ${unit}${limit}`);
    this.element.classList.toggle("beyond", isBeyond);
  }

  // A joint's command has a scale of its own if it is no position, such as a torque.
  draw(now, span) {
    const lines = [...this.lines.values()];
    const hasOwnScale = ({ kind }) => this.commandUnit && this.unit && this.commandUnit !== this.unit && COMMANDS.includes(kind);
    this.drawToScale(lines.filter((line) => !hasOwnScale(line)), now, span, ".scale", "");
    this.drawToScale(lines.filter(hasOwnScale), now, span, ".scale.second", ` ${this.commandUnit}`);
  }

  drawToScale(lines, now, span, scale, unit) {
    let [low, high] = [Infinity, -Infinity];
    for (const line of lines) {
      line.points = line.points.filter(([seconds]) => seconds >= now - span);
      for (const [, value] of line.points) {
        if (value !== null) [low, high] = [Math.min(low, value), Math.max(high, value)];
      }
    }
    const marks = (lines.length ? [high, low] : []).map((value) =>
      Object.assign(document.createElement("span"), { textContent: low < high ? scaleMark(value) + unit : "" }),
    );
    this.element.querySelector(scale).replaceChildren(...marks);
    const x = (seconds) => (WIDTH * (1 + (seconds - now) / span)).toFixed(1);
    const depth = (value) => (low < high ? (high - value) / (high - low) : 0.5);
    const y = (value) => (MARGIN + (HEIGHT - 2 * MARGIN) * depth(value)).toFixed(1);
    for (const { path, points } of lines) {
      let outline = "";
      let last = -Infinity;
      for (const [seconds, value] of points) {
        if (value !== null) outline += `${seconds - last > GAP ? "M" : "L"}${x(seconds)} ${y(value)}`;
        last = value === null ? -Infinity : seconds;
      }
      path.setAttribute("d", outline);
    }
  }
}

export class Charts {
  constructor(section) {
    this.element = document.querySelector(`#${section} .charts`);
    this.clear();
  }

  clear() {
    this.charts = new Map();
    this.element.replaceChildren();
  }

  add(news) {
    for (const [name, chart] of Object.entries(news)) {
      if (!this.charts.has(name)) this.charts.set(name, new Chart(this.element, name));
      this.charts.get(name).add(chart);
    }
  }

  predict(predictions) {
    for (const [name, chart] of this.charts) chart.predict(predictions[name]);
  }

  draw(now, span) {
    for (const chart of this.charts.values()) chart.draw(now, span);
  }
}
