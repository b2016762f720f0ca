// Keeps each click to its target, on a page that changes under the pointer.

const LONGEST_PRESS_MS = 3000;
const CLICK_FOLLOWS_MS = 50; // a tap's click comes a little after its release

let press = null;

/** Resolves when no click on the slate is under way, so that its cards may move. */
export const released = () => press;

function notePress({ target }) {
  if (!target.closest("#slate :is(button, a, summary, label)")) return;
  press = new Promise((resolve) => {
    document.onpointerup = document.onpointercancel = () => setTimeout(resolve, CLICK_FOLLOWS_MS);
    document.onclick = () => resolve();
    setTimeout(resolve, LONGEST_PRESS_MS);
  });
}

/** What a button does may put another in its place, so a double click or a held key counts once. */
function ignoreRepeats(event) {
  const repeated = event.detail > 1 || (event.repeat && event.key === "Enter");
  if (!repeated || !event.target.closest("button:not(#regenerate)")) return;
  event.preventDefault();
  event.stopPropagation();
}

document.addEventListener("pointerdown", notePress);
document.addEventListener("click", ignoreRepeats, true);
document.addEventListener("keydown", ignoreRepeats, true);
