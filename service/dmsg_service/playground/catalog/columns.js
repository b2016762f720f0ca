// The preview's table of columns, and the user's corrections to it.

import { $, el, setChildren } from "../dom.js";
import { ROLES, readable } from "./schema.js";

const LONGEST_EXAMPLE = 60; // characters

/** By column: the role that the user chose, or "" for none; and whether it is to be public. */
export const noChoices = { roles: new Map(), public: new Map() };

export function withRole(choices, name, role) {
  const others = (map) => [...map].filter(([column]) => column !== name);
  return {
    roles: new Map([...others(choices.roles), [name, role]]),
    public: new Map(others(choices.public)),
  };
}

export const withPublic = (choices, name, on) => ({
  ...choices,
  public: new Map([...choices.public, [name, on]]),
});

/** Options of PUT /catalog. `found` is the column for each role before any correction. */
export function optionsFor(choices, found) {
  const vacated = Object.keys(found).filter((role) => role in ROLES && choices.roles.has(found[role]));
  const roles = new Map(vacated.map((role) => [role, ""]));
  for (const [name, role] of choices.roles) if (role) roles.set(role, name);
  return [
    ...[...roles].map(([role, name]) => ["role", `${role}=${name}`]),
    ...[...choices.public].map(([name, on]) => [on ? "keep_column" : "drop_column", name]),
  ];
}

function exampleOf({ name, role, reason }, samples) {
  if (reason) return `Private: ${reason}`;
  const valueIn = (item) => (role === "id" || role === "title" ? item[role] : item.attributes[name]);
  const text = readable(samples.map(valueIn).find((value) => value !== undefined) ?? "");
  return text.length > LONGEST_EXAMPLE ? `${text.slice(0, LONGEST_EXAMPLE)}…` : text;
}

function newRow(name, { onRole, onPublic }) {
  const options = Object.entries({ "": "None", ...ROLES }).map(([role, label]) => new Option(label, role));
  const role = el("select", { ariaLabel: `Role of ${name}` }, ...options);
  const box = el("input", { type: "checkbox", ariaLabel: `${name} is public` });
  const example = el("p", { className: "hint", dir: "auto" });
  role.onchange = () => onRole(name, role.value);
  box.onchange = () => onPublic(name, box.checked);
  const cells = [el("th", { scope: "row" }, name, example), el("td", {}, role), el("td", {}, box)];
  return { node: el("tr", {}, ...cells), role, box, example };
}

const rows = new Map(); // in the order first shown, so that no row moves from under the pointer

export function clearColumns() {
  rows.clear();
}

export function showColumns({ columns, samples }, actions) {
  const rank = (column) => (column.role ? 0 : column.public ? 1 : 2);
  for (const column of columns.toSorted((a, b) => rank(a) - rank(b))) {
    if (!rows.has(column.name)) rows.set(column.name, newRow(column.name, actions));
    const { role, box, example } = rows.get(column.name);
    role.value = column.role in ROLES ? column.role : "";
    box.checked = column.public;
    box.disabled = column.role === "id" || column.role === "title";
    example.textContent = exampleOf(column, samples);
  }
  const present = [...rows].filter(([name]) => columns.some((column) => column.name === name));
  setChildren(
    $("columns"),
    present.map(([, { node }]) => node),
  );
}
