// What waits for a person, oldest first, and the latest decisions.

import { call } from '../lib/api.js';
import { h, show } from '../lib/dom.js';
import { action } from '../lib/feedback.js';
import { agentOf, clock, oneLine, relative } from '../lib/format.js';
import { isSpokenFor } from '../lib/keys.js';
import { badge, empty, visible } from '../lib/parts.js';
import { poll } from '../lib/poll.js';
import { card } from './card.js';

const maxCards = 50;
const maxRulings = 30;
// When a card goes, the next moves under the pointer. For this long, a click is taken as meant for the last.
const settleMs = 700;

const outcomes = {
  allowed: { label: 'Allowed', tone: 'good' },
  refused: { label: 'Refused', tone: 'bad' },
};

export function approvalsView(signal) {
  const waiting = h('div.cards');
  const note = h('div');
  const trail = h('section.trail');
  const cards = new Map(); // by id. A card is made once, so that it keeps a half-written answer.
  let settling;

  const decider = id => (decision, answers) => {
    const resolve = action(() => call('exec.approval.resolve', { id, decision, answers: answers?.() }));
    return event => waiting.ariaBusy === 'true' || resolve(event);
  };

  function withdraw(id, element) {
    if (element.contains(document.activeElement)) (element.nextElementSibling ?? element.previousElementSibling)?.focus();
    element.remove();
    cards.delete(id);
    waiting.ariaBusy = 'true';
    clearTimeout(settling);
    settling = setTimeout(() => { waiting.ariaBusy = 'false'; }, settleMs);
  }

  function render(approvals, rulings) {
    const shown = approvals.slice(0, maxCards);
    for (const [id, element] of cards) if (!shown.some(approval => approval.id === id)) withdraw(id, element);
    for (const approval of shown) {
      if (!cards.has(approval.id)) cards.set(approval.id, waiting.appendChild(card(approval, decider(approval.id))));
      show(cards.get(approval.id).querySelector('.expiry'), `Expires ${relative(approval.expiresAtMs)}`);
    }
    show(note,
      approvals.length > shown.length && h('p.footnote', `${approvals.length - shown.length} more wait behind these`),
      !approvals.length && empty('Nothing waits for you', "Commands that need your approval, and your agents' questions, appear here."));
    show(trail, rulings.length > 0 && [h('h2.label', 'Latest decisions'), rulings.toReversed().map(ruling)]);
  }

  poll(signal, 1000, async () => {
    const [{ approvals }, { history }] = await Promise.all([
      call('exec.approval.list', {}, { signal }), call('exec.approval.history', { limit: maxRulings }, { signal })]);
    render(approvals ?? [], (history ?? []).filter(({ outcome }) => outcome in outcomes));
  });

  addEventListener('keydown', event => {
    const step = !isSpokenFor(event) && { j: 1, k: -1 }[event.key];
    const all = [...waiting.children];
    if (step) all[Math.max(all.findIndex(element => element.contains(document.activeElement)) + step, 0)]?.focus();
  }, { signal });

  return { element: h('div.page', h('div.column', waiting, note, trail)), select() {} };
}

function ruling({ outcome, toolName, command, sessionKey, by, atMs }) {
  return h('div.entry',
    badge(outcomes[outcome]),
    h('span.title.mono', visible(oneLine(`${toolName ?? ''} ${command}`).slice(0, 300))),
    h('span.aside', clock(atMs)),
    h('span.subtitle', visible(`${agentOf(sessionKey)} · by ${by}`)));
}
