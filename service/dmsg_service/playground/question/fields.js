// Typed values. One that cannot be used is marked, and holds back the whole form.

import { readNumber } from "../numbers.js";

/** `fault` is "" for a field that is fine. It is shown in the `.fault` of the field's own `.field`. */
export function mark(input, fault) {
  input.setCustomValidity(fault);
  input.ariaInvalid = fault !== "";
  const field = input.closest(".field");
  field.querySelector(".fault").textContent = field.querySelector("input:invalid")?.validationMessage ?? "";
}

/** Undefined for a blank field. */
export function numberIn(input, fits = () => true, fault = "Enter a number, such as 19.99.") {
  const blank = input.value.trim() === "";
  const number = readNumber(input.value);
  const fine = Number.isFinite(number) && fits(number);
  mark(input, blank || fine ? "" : fault);
  return fine ? number : undefined;
}
