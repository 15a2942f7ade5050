// One schedule: its buttons, and its last runs.

import { call } from '../lib/api.js';
import { h, show } from '../lib/dom.js';
import { action, confirmed } from '../lib/feedback.js';
import { agentOf, clock, duration, oneLine, sessionName } from '../lib/format.js';
import { badge, closeLink, empty, facts, taskState, visible } from '../lib/parts.js';
import { href } from '../lib/route.js';
import { contentOf, hasFired, kindOf, nameOf, stateOf, timingOf } from './describe.js';

export function scheduleDetail(id, signal) {
  const head = h('header.head');
  const body = h('div.page.padded');
  return {
    element: h('div.fill', head, body),
    async update(schedule) {
      if (!schedule) {
        show(head, h('div.actions', h('span.spacer'), closeLink('schedules')));
        show(body, empty('No such schedule', 'It has been removed.'));
        return;
      }
      show(head, heading(schedule));
      const { entries } = await call('cron.runs', { id }, { signal });
      show(body,
        h('h2.label', kindOf(schedule)), h('pre.subject', visible(contentOf(schedule))),
        h('h2.label', 'Runs'), entries?.length ? entries.map(entry) : h('p.aside', 'It has not run yet.'));
    },
  };
}

function heading(schedule) {
  const { id, enabled, state } = schedule;
  const subject = nameOf(schedule);
  const stop = confirmed({ verb: 'Stop', title: 'Stop this run?', subject, effect: 'The schedule stays, and fires again when it is due.' },
    () => call('tasks.cancel', { taskId: state.runId }));
  const remove = confirmed({ verb: 'Remove', title: 'Remove this schedule?', subject, effect: 'It never fires again. A run that has begun goes on.' },
    async () => {
      await call('cron.remove', { id });
      location.replace(href('schedules'));
    });
  return [
    h('div.actions', badge(stateOf(schedule)), h('span.spacer'),
      state.runId
        ? h('button.danger', { onclick: stop, 'aria-keyshortcuts': 'x' }, 'Stop')
        : h('button', { onclick: action(() => call('cron.run', { id })) }, 'Run now'),
      !hasFired(schedule) && h('button', { onclick: action(() => call('cron.update', { id, enabled: !enabled })) }, enabled ? 'Pause' : 'Resume'),
      h('button.danger', { 'data-key': 'remove', onclick: remove }, 'Remove'),
      closeLink('schedules')),
    h('h1', subject),
    facts(
      ['When', timingOf(schedule)],
      ['Next', state.nextRunAtMs && clock(state.nextRunAtMs)],
      ['Agent', `${agentOf(schedule.sessionKey)} · ${sessionName(schedule.sessionKey)}`],
      ['Model', schedule.payload.model],
      ['Folder', schedule.cwd],
      ['Id', h('span.mono', id)]),
  ];
}

function entry(run) {
  const link = run.sessionKey ? href('agents', run.sessionKey) : run.sessionId && href('commands', run.sessionId);
  return h('a.entry', { 'data-key': run.runId, href: link },
    badge(taskState(run.taskStatus)),
    h('span.title', clock(run.runAtMs), link && h('span.more', run.sessionKey ? 'Transcript' : 'Log')),
    h('span.aside', run.durationMs > 0 && duration(run.durationMs)),
    h('span.subtitle', oneLine(run.error || run.summary || '')));
}
