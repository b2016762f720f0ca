// The catalog being served, and what its roles say about an item.

import { callWithKey } from "../service/key.js";

export let catalog = null; // GET /catalog

export async function loadCatalog() {
  ({ body: catalog } = await callWithKey("catalog"));
}

export const ROLES = {
  id: "Id",
  title: "Title",
  price: "Price",
  category: "Category",
  brand: "Brand",
  image: "Picture",
  link: "Link",
  description: "Description",
  tags: "Tags",
  colour: "Colour",
  size: "Size",
  gender: "Gender",
  sale_price: "Sale price",
  regular_price: "Regular price",
  availability: "Availability",
  sku: "SKU",
  group: "Parent",
  artist: "Artist",
  author: "Author",
  album: "Album",
  year: "Year",
  date: "Date",
};

export const roleOf = (name) => Object.keys(catalog.roles).find((role) => catalog.roles[role] === name);

/** "Variant Price" is "Price". */
export const labelOf = (name) => (/^genres?$/i.test(name) ? "Genre" : (ROLES[roleOf(name)] ?? name));

export const isNumeric = (attribute) => ["number", "integer"].includes(attribute?.type);

export const hasPrices = () => isNumeric(catalog.attributes[catalog.roles.price]);

/** An item's values for a role, as a list. */
export const valuesOf = ({ attributes }, roles, role) => [attributes[roles[role]] ?? []].flat();

/** "Clothing > Hoodies" is "Hoodies". */
export const leaf = (category) => String(category).split(" > ").at(-1);

export function readable(value) {
  if (Array.isArray(value)) return value.join(", ");
  return typeof value === "boolean" ? (value ? "yes" : "no") : String(value);
}

/** The product that has this id or a variant with it, then its variants. Empty unless it is for sale. */
export async function familyOf(id) {
  try {
    const { body } = await callWithKey(`catalog/items/${encodeURIComponent(id)}`);
    return body.available ? [body, ...body.variants] : [];
  } catch (error) {
    if (error.passing) throw error;
    return [];
  }
}
