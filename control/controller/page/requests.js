// A card for each request, with its paths, their rates and their faults.

import { bitRate, counted, faultyHop, html, severity } from "./common.js";

export function card(request, isChosen, choose) {
  const heading = html(
    "h2",
    {},
    html("button", { "aria-pressed": isChosen }, request.name),
    html("span", { class: `state ${request.state}` }, request.state),
    html("span", { class: "quiet" }, request.groups.join(", ")),
  );
  const said = new Set();
  const paths = request.paths.flatMap((path) => [
    stops(path),
    ...remarks(path).filter((it) => !said.has(it.textContent) && said.add(it.textContent)),
  ]);
  const more = request.more_paths > 0 && `And ${counted(request.more_paths, "more target")}.`;
  const look = { class: `request ${isChosen ? "chosen" : ""}` };
  const drawn = html("section", look, heading, paths, more && html("p", { class: "quiet" }, more));
  drawn.addEventListener("click", choose);
  return drawn;
}

function stops(path) {
  const atFault = severity(path.fault) === "fault" ? faultyHop(path) : -1;
  const hops = path.hops.map(({ gateway, traffic }, index) => {
    const rate = traffic && `${traffic.packets_per_second} pps, ${bitRate(traffic)}`;
    const look = { class: `stop ${index === atFault ? "fault" : ""}` };
    return html("span", look, gateway, rate && html("small", {}, rate));
  });
  const [from, to] = [path.from, path.to].map((name) => html("b", {}, name));
  const arrow = () => html("span", { class: "quiet" }, "→");
  return html("div", { class: "path" }, from, [...hops, to].flatMap((stop) => [arrow(), stop]));
}

function remarks({ fault, hops }) {
  const noted = hops.filter((hop) => hop.note);
  const notes = noted.map((hop) => html("p", { class: "finding quiet" }, `${hop.gateway}: ${hop.note}`));
  if (!fault) return notes;
  const name = html("b", {}, fault.gateway ? `${fault.name} at ${fault.gateway}` : fault.name);
  const remedy = html("span", { class: "quiet" }, withCode(fault.remedy));
  const look = { class: `finding ${severity(fault)}` };
  return [html("p", look, name, withCode(`: ${fault.detail} `), remedy), ...notes];
}

const withCode = (text) =>
  text.split("`").map((part, index) => (index % 2 === 1 ? html("code", {}, part) : part));
