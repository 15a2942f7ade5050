// Reads a command's log as numbered lines.

import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { isLive } from './state.js';

// Returns up to limit lines that match a pattern, from an offset on. A line is {number, text}, and one
// that tells of a gap in the log has no number. next is the offset of the first match that was left out.
export async function search(id, { pattern, offset, limit }, signal) {
  const { details } = await call('process', { action: 'log', sessionId: id, grep: pattern, offset, limit }, { signal });
  const lines = details.output.split('\n').filter(Boolean).map(row => {
    const [, number, text = row] = row.match(/^(\d+):(.*)$/s) ?? [];
    return { number: Number(number ?? 0), text };
  });
  return { lines, total: details.totalLines, next: details.nextOffset, isFinal: !isLive(details) && !details.lingering };
}

// Returns limit lines from an offset on, or as many as there are. It is a search that every line
// matches, because that numbers them across gaps and binary data, and cuts the very long ones.
export async function read(id, offset, limit, signal) {
  const lines = [];
  for (;;) {
    const page = await search(id, { pattern: '^', offset, limit: limit - lines.length }, signal);
    lines.push(...page.lines);
    if (page.next === undefined || lines.length >= limit || !page.lines.length) return { ...page, lines };
    offset = page.next;
  }
}

export const lineElement = ({ number, text }, content = text) =>
  number ? h('div.line', { 'data-number': number }, h('span', content)) : h('div.line.gap', h('span', text));
