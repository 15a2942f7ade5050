// A schedule in words.

import { clock, duration, oneLine } from '../lib/format.js';

export const contentOf = ({ payload }) => payload.command ?? payload.message ?? payload.text ?? '';

export const nameOf = schedule => schedule.name || oneLine(contentOf(schedule).slice(0, 200));

export const kindOf = ({ payload }) => ({ command: 'Runs a command', agentTurn: 'Starts an agent', systemEvent: 'Posts a notice' })[payload.kind] ?? payload.kind;

export function timingOf({ schedule: { everyMs, expr, tz, at } }) {
  if (everyMs) return `Every ${duration(everyMs).replace(/ 0+\w$/, '')}`;
  return expr ? [expr, tz].filter(Boolean).join(' · ') : `Once, ${clock(at)}`;
}

export const hasFired = ({ enabled, schedule }) => !enabled && schedule.kind === 'at' && Date.parse(schedule.at) <= Date.now();

export function stateOf(schedule) {
  if (schedule.state.runId) return { label: 'Running', tone: 'live' };
  if (!schedule.enabled && !hasFired(schedule)) return { label: 'Paused', tone: 'idle' };
  if (schedule.state.lastStatus === 'error') return { label: 'Last run failed', tone: 'bad' };
  return schedule.enabled ? { label: 'Scheduled', tone: 'good' } : { label: 'Done', tone: 'idle' };
}
