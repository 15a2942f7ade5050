// A window on a log of any size. It follows the end, and pages in either direction as it is scrolled.

import { Refusal } from '../lib/api.js';
import { h, isAtEnd } from '../lib/dom.js';
import { poll } from '../lib/poll.js';
import { lineElement, read } from './lines.js';

const pageLines = 200;
const maxLines = 1200;
// A page is fetched when the edge of the window is this near.
const nearPx = 600;

// onChange is told {total, following}.
export function logWindow(id, signal, onChange) {
  const element = h('div.log', { tabindex: 0, role: 'region', 'aria-label': 'Log' });
  let following = true;
  let total = 0;
  let isFinal = false;
  let scrolledTo = 0;
  let wanted; // {number, marks}: the line to go to

  const numberOf = line => Number(line?.dataset.number ?? 0);
  const last = () => numberOf([...element.children].findLast(numberOf));
  const nearStart = () => element.scrollTop < nearPx && numberOf(element.firstElementChild) > 1;
  const nearEnd = () => element.scrollHeight - element.scrollTop - element.clientHeight < nearPx && last() < total;

  async function fetchLines(offset, limit = pageLines) {
    const page = await read(id, offset, limit, signal);
    ({ total, isFinal } = page);
    return page.lines;
  }

  const replace = lines => element.replaceChildren(...lines.map(line => lineElement(line)));

  // Runs a change without moving the line that is at the top.
  function steadily(change) {
    const anchor = [...element.children].find(line => line.offsetTop >= element.scrollTop);
    const distance = anchor?.offsetTop - element.scrollTop;
    change();
    if (anchor?.isConnected) element.scrollTop = anchor.offsetTop - distance;
  }

  // The last line is read again, since it may have been unfinished.
  async function extendDown() {
    const from = last();
    const lines = await fetchLines(Math.max(from - 1, 0));
    steadily(() => {
      while (element.lastElementChild && !numberOf(element.lastElementChild)) element.lastElementChild.remove();
      if (from && lines[0]?.number === from) {
        const [{ text }, span] = [lines.shift(), element.lastElementChild.firstChild];
        if (span.textContent !== text) span.textContent = text;
      }
      element.append(...lines.map(line => lineElement(line)));
      while (element.childElementCount > maxLines) element.firstElementChild.remove();
    });
  }

  async function extendUp() {
    const before = numberOf(element.firstElementChild);
    const offset = Math.max(before - 1 - pageLines, 0);
    const lines = await fetchLines(offset, before - 1 - offset);
    const overlap = lines.findIndex(({ number }) => number >= before);
    steadily(() => {
      element.prepend(...lines.slice(0, overlap < 0 ? undefined : overlap).map(line => lineElement(line)));
      while (element.childElementCount > maxLines) element.lastElementChild.remove();
    });
  }

  async function goTo({ number, marks }) {
    replace(await fetchLines(Math.max(number - pageLines / 2, 0)));
    const line = [...element.children].find(candidate => numberOf(candidate) === number);
    line?.classList.toggle('found', marks);
    element.scrollTop = (line?.offsetTop ?? 0) - element.clientHeight / 3;
    scrolledTo = element.scrollTop; // this is no scroll of the person's, even if it reaches the end
  }

  async function catchUp() {
    if (last() && total - last() < pageLines && !(isFinal && last() === total)) await extendDown();
    if (following && (!last() || last() < total)) replace(await fetchLines(-pageLines));
    if (following) element.scrollTop = element.scrollHeight;
  }

  async function step() {
    const target = wanted;
    if (target) {
      await goTo(target);
      if (wanted === target) wanted = undefined;
    } else if (following) await catchUp();
    else if (nearStart()) await extendUp();
    else if (nearEnd()) await extendDown();
    else if (!isFinal) await fetchLines(-1, 1);
    element.dataset.empty = isFinal ? 'It gave no output.' : 'No output yet.';
    element.style.setProperty('--digits', String(total).length);
    onChange({ total, following });
  }

  const refresh = poll(signal, 300, () => step().catch(error => {
    if (!(error instanceof Refusal && error.code === 'not-found')) throw error; // the heading says that it is gone
  }));

  element.onscroll = () => {
    if (isAtEnd(element)) following ||= !wanted && element.scrollTop > scrolledTo && last() >= total;
    else if (element.scrollTop < scrolledTo) following = false;
    scrolledTo = element.scrollTop;
    onChange({ total, following });
    if (!following && (nearStart() || nearEnd())) refresh();
  };

  return {
    element,
    goTo(number, marks) {
      [wanted, following] = [{ number, marks }, false];
      refresh();
    },
    follow() {
      [wanted, following] = [undefined, true];
      refresh();
    },
  };
}
