// The page keeps its own clock, so it goes stale by itself when the server dies or freezes.

import { Charts } from "./charts.js";
import { Goals } from "./goals.js";

const PAUSE = 80; // ms between a frame and asking for the next
const RETRY = 1000; // ms between attempts to connect
const STOP_KEYS = [" ", "Space", "Escape"]; // by key or by code, as an input method hides the key
const SECTIONS = ["joints", "prediction", "readings", "commands"];
const OLD = 5; // s after which a prediction is marked as old
const SLOW_VIEW = 60; // s after which the 3D view may never come
const OTHER_WAYS = "Stop may not get through: press Ctrl-C in the terminal, or cut the power.";

const element = (id) => document.getElementById(id);
const seconds = () => performance.now() / 1000;
const charts = Object.fromEntries(SECTIONS.map((id) => [id, new Charts(id)]));
const goals = new Goals((values) => send(`goals ${frame.as_of} ${JSON.stringify(values)}`));

let socket;
let frame; // the newest
let frameAskedAt; // its ages count from here, so time on the way is never left out
let prediction;
let owesStop = false; // one was asked for while there was no connection

function write(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

function connect() {
  const own = (socket = new WebSocket(`ws://${location.host}/live`));
  let askedAt;
  const askForFrame = () => {
    askedAt = seconds();
    if (own.readyState === WebSocket.OPEN) own.send("frame");
  };
  own.onopen = () => {
    if (owesStop) stop();
    // Whatever answers now may be another run, of another rig.
    frame ? location.reload() : askForFrame();
  };
  own.onclose = () => setTimeout(connect, RETRY);
  own.onmessage = (message) => {
    setTimeout(askForFrame, PAUSE);
    [frame, frameAskedAt] = [JSON.parse(message.data), askedAt];
    showFrame();
    showState();
  };
}

function showFrame() {
  const { traces, status } = frame;
  if (!element("scene").src) element("scene").src = frame.scene;
  write("title", frame.title);
  write("basis", frame.basis);
  write("episode", status.episode);
  for (const each of document.querySelectorAll(".span")) each.textContent = `over the last ${traces.span} s`;
  write("problem", status.problem);
  element("link").replaceChildren(...Object.entries(status.link).map(figure));
  if (frame.goals) goals.show(frame.goals);
  if (frame.camera) showCamera(frame.camera);
  for (const id of ["joints", "readings", "commands"]) charts[id].add(traces[id]);
  if (traces.prediction) {
    prediction = traces.prediction;
    charts.prediction.clear();
    charts.prediction.add(prediction.charts);
    charts.prediction.draw(prediction.until, traces.span); // so that an old one stays in view
    charts.joints.predict(prediction.joints);
  }
  for (const id of ["joints", "readings", "commands"]) charts[id].draw(traces.now, traces.span);
}

function showPredictionAge(now) {
  const age = prediction.until === null ? 0 : now - prediction.until;
  for (const note of document.querySelectorAll(".note")) {
    note.textContent = prediction.note || `The prediction is ${age.toFixed(0)} s old.`;
    note.classList.toggle("old", age > OLD && !frame.status.has_ended);
  }
}

function showLoading() {
  const hint = seconds() > SLOW_VIEW ? " It needs WebGL, and is slow with no graphics card." : "";
  const text = frame?.status.has_ended ? "The run ended before the 3D view had loaded." : `Loading the 3D view… ${seconds().toFixed(0)} s.${hint}`;
  write("loading", element("scene").inert ? text : "");
}

function showCamera({ picture, age }) {
  const isOld = age === null || age > frame.stale_after;
  element("camera").hidden = false;
  element("camera").classList.toggle("old", isOld);
  element("picture").hidden = !picture;
  if (picture && element("picture").src !== picture) element("picture").src = picture;
  const lapse = age === null ? "No picture has come from the camera yet." : `No new picture for ${age.toFixed(0)} s.`;
  write("sight", isOld ? lapse : "The camera, and what is found in its picture.");
}

function figure([name, value]) {
  const box = document.createElement("div");
  box.appendChild(document.createElement("dt")).textContent = name;
  box.appendChild(document.createElement("dd")).textContent = value;
  return box;
}

function showState() {
  showLoading();
  if (!frame) return;
  const { status } = frame;
  const since = seconds() - frameAskedAt;
  const silence = since + frame.status_age;
  showPredictionAge(frame.traces.now + since + frame.reading_age);
  const isOpen = socket.readyState === WebSocket.OPEN;
  const isSilent = !isOpen || silence > frame.stale_after;

  let warning = "";
  if (status.has_ended) {
    warning = "NOT LIVE: the run has ended.";
  } else if (isSilent) {
    const cause = !isOpen ? "the server is gone" : since > silence / 2 ? "the server does not answer" : "the run does not answer";
    warning = `STALE for ${silence.toFixed(0)} s: ${cause}. ${OTHER_WAYS}`;
  } else if (frame.reading_age === null) {
    warning = "No reading has come from the rig yet.";
  } else if (since + frame.reading_age > frame.stale_after) {
    warning = `STALE for ${(since + frame.reading_age).toFixed(0)} s: no readings come from the rig.`;
  }
  const isUnknown = isSilent && !status.has_ended;
  write("staleness", warning);
  write("state", isUnknown ? "Unknown" : status.state);
  write("why", isUnknown ? `It was last: ${status.state.toLowerCase()}` : status.why);
  document.title = `${warning && !status.has_ended ? "STALE" : status.state} · ${frame.title}`;
  document.body.classList.toggle("ended", status.has_ended);
  document.body.classList.toggle("alarming", status.is_alarming);
  document.body.classList.toggle("stale", Boolean(warning));
  document.body.classList.toggle("silent", isSilent);
  document.body.classList.toggle("armed", status.is_driving);
  element("arm").disabled = Boolean(warning) || status.is_driving;
  goals.enable(!warning && status.is_driving);
}

function send(message) {
  const isOpen = socket.readyState === WebSocket.OPEN;
  if (isOpen) socket.send(message);
  return isOpen;
}

function stop() {
  goals.release();
  owesStop = !send("stop") && !frame?.status.has_ended;
}

function stopOnKey(event) {
  if (!STOP_KEYS.includes(event.key) && !STOP_KEYS.includes(event.code)) return;
  event.preventDefault(); // or Space would press Arm, if that has the focus
  stop();
}

element("arm").onclick = () => {
  element("arm").blur(); // so that no later key arms it
  send(`arm ${frame.as_of}`);
};
// On the way down, since a hurried press may slide off the button and never be a click.
element("stop").onpointerdown = element("stop").onclick = stop;
addEventListener("keydown", stopOnKey, true);
// Keys must never go to the 3D view, which may be loading or busy. It takes no clicks until it is
// drawn, from when it declines the focus; and should it get the focus anyway, that is taken back.
addEventListener("message", ({ source, data }) => {
  if (source === element("scene").contentWindow && data === "drawn") element("scene").inert = false;
});
addEventListener("blur", () =>
  setTimeout(() => {
    if (document.activeElement === element("scene")) element("stop").focus();
  }),
);
setInterval(showState, 200);
connect();
