// The page keeps its own clock, so it goes stale by itself when the server dies or freezes.

import { Charts } from "./charts.js";

const PAUSE = 80; // ms between a frame and asking for the next
const RETRY = 1000; // ms between attempts to connect
const STOP_KEYS = [" ", "Escape"];
const OTHER_WAYS = "Stop may not get through: press Ctrl-C in the terminal, or cut the power.";

const element = (id) => document.getElementById(id);
const seconds = () => performance.now() / 1000;
const charts = Object.fromEntries(["prediction", "readings", "commands"].map((id) => [id, new Charts(id)]));

let socket;
let frame; // the newest
let frameAskedAt; // its ages count from here, so time on the way is never left out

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
  // Whatever answers now may be another run, of another rig.
  own.onopen = () => (frame ? location.reload() : askForFrame());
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
  write("span", `over the last ${traces.span} s`);
  write("problem", status.problem);
  element("link").replaceChildren(...Object.entries(status.link).map(figure));
  if (frame.camera) showCamera(frame.camera);
  if (traces.prediction) {
    write("note", traces.prediction.note);
    charts.prediction.clear();
    charts.prediction.add(traces.prediction.charts);
  }
  charts.readings.add(traces.readings);
  charts.commands.add(traces.commands);
  for (const each of Object.values(charts)) each.draw(traces.now, traces.span);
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
  if (!frame) return;
  const { status } = frame;
  const since = seconds() - frameAskedAt;
  const silence = since + frame.status_age;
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
  document.title = `${warning ? "STALE" : status.state} · ${frame.title}`;
  document.body.classList.toggle("stale", Boolean(warning));
  document.body.classList.toggle("silent", isSilent);
  document.body.classList.toggle("armed", status.is_driving);
  element("arm").disabled = Boolean(warning) || status.is_driving;
}

function send(message) {
  if (socket.readyState === WebSocket.OPEN) socket.send(message);
}

function stopOnKey(event) {
  if (!STOP_KEYS.includes(event.key)) return;
  event.preventDefault(); // or Space would press Arm, if that has the focus
  send("stop");
}

element("arm").onclick = () => {
  element("arm").blur(); // so that no later key arms it
  send(`arm ${frame.as_of}`);
};
// On the way down, since a hurried press may slide off the button and never be a click.
element("stop").onpointerdown = element("stop").onclick = () => send("stop");
addEventListener("keydown", stopOnKey, true);
addEventListener("message", ({ source, data }) => {
  if (source === element("scene").contentWindow && STOP_KEYS.includes(data)) send("stop");
});
setInterval(showState, 200);
connect();
