// Signing in, and asking the controller again and again.

import { counted, html, isAtFault } from "./common.js";
import { diagram } from "./diagram.js";
import { card } from "./requests.js";

const PAUSE_MS = 2000;
const TOKEN_KEY = "fanwire-token";
const part = (id) => document.getElementById(id);

// The `after` of each page up to the one shown.
let cursors = [];
let shown = null;
let chosenName = null;
// Counts the calls, so that only the latest is heeded.
let round = 0;

async function refresh() {
  const [token, own] = [sessionStorage.getItem(TOKEN_KEY), ++round];
  part("sign-in").hidden = Boolean(token);
  part("sign-out").hidden = !token;
  if (!token) return show(null);
  // Nobody is looking, so the gateways are spared.
  const answer = document.hidden && shown ? { map: shown } : await ask(token);
  if (own !== round) return;
  complain(answer.error);
  if ([401, 403].includes(answer.status)) return setToken(null);
  if (answer.map) show(answer.map);
  setTimeout(() => own === round && refresh(), PAUSE_MS);
}

async function ask(token) {
  const query = cursors.length > 0 ? `?${new URLSearchParams({ after: cursors.at(-1) })}` : "";
  try {
    const options = { headers: { authorization: `Bearer ${token}` }, cache: "no-store" };
    const answer = await fetch(`v1/map${query}`, options);
    const body = await answer.json();
    if (answer.ok) return { map: body };
    return { status: answer.status, error: `The controller refused: ${body.error}.` };
  } catch {
    return { error: "The controller does not answer. Gateways go on forwarding." };
  }
}

function complain(error) {
  part("problem").hidden = !error;
  part("problem").textContent = error ?? "";
  part("map").classList.toggle("stale", Boolean(error));
}

function show(map) {
  shown = map;
  part("map").hidden = !map;
  part("viewer").textContent = map?.viewer ?? "";
  part("summary").replaceChildren(...(map ? summary(map) : []));
  part("previous").hidden = cursors.length === 0;
  part("next").hidden = !map?.next;
  const requests = map?.requests ?? [];
  const named = requests.find((request) => request.name === chosenName);
  const chosen = named ?? requests.find(isAtFault) ?? requests[0];
  const choose = (request) => () => {
    chosenName = request.name;
    show(shown);
  };
  const hadFocus = part("requests").contains(document.activeElement);
  const focused = hadFocus && document.activeElement.textContent;
  part("diagram").replaceChildren(...(map ? [diagram(map, chosen)] : []));
  part("requests").replaceChildren(...requests.map((it) => card(it, it === chosen, choose(it))));
  const buttons = [...part("requests").querySelectorAll("button")];
  buttons.find((button) => button.textContent === focused)?.focus({ preventScroll: true });
  part("left-out").textContent = map ? leftOut(map) : "";
}

function summary({ gateways, vpcs, requests }) {
  const sizes = [[gateways, "gateway"], [vpcs, "VPC"], [requests, "request"]];
  const faults = [
    [gateways.filter((gateway) => gateway.health !== "up"), "gateway", "behind or unreachable"],
    [requests.filter(isAtFault), "request", "at fault"],
  ];
  const alerts = faults.filter(([items]) => items.length > 0).flatMap(([items, noun, state]) => [
    " · ",
    html("span", { class: "fault" }, `${counted(items.length, noun)} ${state}`),
  ]);
  return [sizes.map(([items, noun]) => counted(items.length, noun)).join(" · "), ...alerts];
}

function leftOut({ more_gateways: gateways, more_vpcs: vpcs, requests }) {
  const hidden = `Not drawn: ${counted(gateways, "gateway")} and ${counted(vpcs, "VPC")} off these paths.`;
  const empty = "There is no request yet, so each VPC keeps its multicast to itself.";
  const lines = [gateways + vpcs > 0 && hidden, requests.length + cursors.length === 0 && empty];
  return lines.filter(Boolean).join(" ");
}

function setToken(token) {
  if (token) sessionStorage.setItem(TOKEN_KEY, token);
  else sessionStorage.removeItem(TOKEN_KEY);
  cursors = [];
  refresh();
}

part("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(part("token").value.trim());
  part("token").value = "";
});
part("sign-out").addEventListener("click", () => {
  complain(null);
  setToken(null);
});
part("next").addEventListener("click", () => {
  if (cursors.at(-1) !== shown.next) cursors.push(shown.next);
  refresh();
});
part("previous").addEventListener("click", () => {
  cursors.pop();
  refresh();
});
refresh();
