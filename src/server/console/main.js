import { h, render } from "./dom.js";
import { freshnessPage } from "./freshness.js";
import { isUnfinished, jobsPage } from "./jobs.js";
import { closePanel } from "./panel.js";
import { act, linkTo, route, set, start, state } from "./store.js";
import { tablesPage } from "./tables.js";

const PAGES = new Map([
  ["freshness", { title: "Freshness", draw: freshnessPage }],
  ["jobs", { title: "Jobs", draw: jobsPage }],
  ["tables", { title: "Tables", draw: tablesPage }],
]);

const brand = () => h("span.brand", h("img", { src: "logo.svg", alt: "" }), h("span", "Upwell"));

function loginForm() {
  const onsubmit = (event) => {
    event.preventDefault();
    act("login", Object.fromEntries(new FormData(event.target)));
  };
  const field = (label, props) => h("label", label, h("input", { ...props, required: true }));
  return h(
    "form.card.login",
    { onsubmit },
    brand(),
    field("User", {
      name: "user",
      autocomplete: "username",
      autocapitalize: "off",
      autofocus: true,
    }),
    field("Password", { name: "password", type: "password", autocomplete: "current-password" }),
    state.refusal && h("p.error", { role: "alert" }, state.refusal),
    h("button.button.primary", "Log in"),
  );
}

function topBar(model, current) {
  const running = model.jobs.filter(isUnfinished).length;
  const tab = ([name, page]) =>
    h(
      "a",
      { href: linkTo(name), "aria-current": page === current && "page" },
      page.title,
      name === "jobs" && running > 0 && h("span.tally", running),
    );
  return h(
    "header.top",
    brand(),
    h("nav", [...PAGES].map(tab)),
    h("span.user", model.user),
    h("button.link", { onclick: () => act("logout", {}) }, "Log out"),
  );
}

function screen() {
  const { model, trouble, refusal } = state;
  if (state.needsLogin) return [loginForm()];
  const warning = (text) => h("div.trouble", { key: "trouble", role: "alert" }, text);
  if (!model) return [trouble && warning(trouble)];

  const page = PAGES.get(route().page) ?? PAGES.get("freshness");
  const dismiss = h(
    "button.close",
    { onclick: () => set({ refusal: null }), "aria-label": "Dismiss" },
    "×",
  );
  return [
    topBar(model, page),
    trouble && warning(`${trouble} What you see may be out of date.`),
    h("main", { key: page.title, class: trouble && "outdated" }, page.draw(model)),
    refusal && h("div.toast", { key: "toast", role: "alert" }, h("span", refusal), dismiss),
  ];
}

addEventListener("keydown", (event) => event.key === "Escape" && closePanel());
start(() => render(document.getElementById("app"), screen().filter(Boolean)));
