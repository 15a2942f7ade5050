// Searches the whole of a log, in the daemon, and lists the lines that match.

import { h, show } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { pause } from '../lib/poll.js';
import { lineElement, search } from './lines.js';

const pageMatches = 200;
const typingSettleMs = 200;

const literal = text => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

// goTo is given the number of the line that is chosen.
export function logSearch(id, signal, goTo) {
  const input = h('input', {
    type: 'search', placeholder: 'Search the log', 'aria-label': 'Search the log', 'aria-keyshortcuts': '/', spellcheck: 'false', oninput: begin,
    onkeydown: event => event.key === 'Enter' && step(event.shiftKey ? -1 : 1),
  });
  const regexp = h('button.mono', { 'aria-pressed': 'false', 'aria-label': 'Regular expression', title: 'Regular expression (RE2)' }, '.*');
  const summary = h('div.summary', { role: 'status' });
  const matches = h('div.log.matches');
  const results = h('div.results', { hidden: true }, summary, matches);
  let current;

  regexp.onclick = () => {
    regexp.ariaPressed = String(regexp.ariaPressed !== 'true');
    begin();
  };

  function choose(match) {
    matches.querySelector('.found')?.classList.remove('found');
    match.classList.add('found');
    match.scrollIntoView({ block: 'nearest' });
    goTo(Number(match.dataset.number));
  }

  function step(by) {
    const all = [...matches.querySelectorAll('[data-number]')];
    const at = all.findIndex(match => match.classList.contains('found'));
    if (all.length) choose(all.at((at < 0 ? Math.min(by, 0) : at + by) % all.length));
  }

  async function begin() {
    current?.abort();
    current = new AbortController();
    const life = AbortSignal.any([signal, current.signal]);
    const isLiteral = regexp.ariaPressed !== 'true';
    results.hidden = !input.value;
    matches.replaceChildren();
    show(summary, 'Searching…');
    await pause(typingSettleMs, life);
    if (!input.value || life.aborted) return;
    const marked = isLiteral && new RegExp(`(${literal(input.value)})`, 'i');
    fetchPage({ pattern: isLiteral ? `(?i)${literal(input.value)}` : input.value, offset: 0, limit: pageMatches }, marked, life);
  }

  async function fetchPage(query, marked, life) {
    show(summary, 'Searching…');
    try {
      const { lines, next } = await search(id, query, life);
      const mark = text => (marked ? text.split(marked).map((part, index) => (index % 2 ? h('mark', part) : part)) : text);
      matches.append(...lines.map(line => lineElement(line, mark(line.text))));
      const found = count(matches.querySelectorAll('[data-number]').length, 'match', 'matches');
      const more = h('button.quiet', { onclick: () => fetchPage({ ...query, offset: next }, marked, life) }, 'Find more');
      show(summary, next === undefined ? found : [`The first ${found}`, more]);
    } catch (error) {
      if (!life.aborted) show(summary, h('span.state.bad', error.message));
    }
  }

  matches.onclick = event => {
    const match = event.target.closest('[data-number]');
    if (match) choose(match);
  };
  return { controls: [input, regexp], results };
}
