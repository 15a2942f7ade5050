// Schedules, soonest first.

import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { agentOf, relative } from '../lib/format.js';
import { dot, empty } from '../lib/parts.js';
import { poll } from '../lib/poll.js';
import { split } from '../lib/split.js';
import { contentOf, nameOf, stateOf, timingOf } from './describe.js';
import { scheduleDetail } from './detail.js';

export function schedulesView(signal) {
  let schedules;
  const view = split(signal, { section: 'schedules', open: scheduleDetail, onFilter: render });

  const refresh = poll(signal, 1000, async () => {
    schedules = (await call('cron.list', { includeDisabled: true }, { signal })).jobs ?? [];
    render();
    await view.detail?.update(schedules.find(({ id }) => id === view.id));
  });

  function render() {
    if (!schedules) return;
    const matches = view.matcher();
    const shown = schedules.filter(schedule => matches([schedule.name, contentOf(schedule), schedule.id, schedule.sessionKey, schedule.cwd]));
    view.update(shown.map(schedule => ({ id: schedule.id, render: () => row(schedule) })), {
      total: schedules.length,
      ifEmpty: empty('No schedules yet', 'A schedule runs a command, starts an agent or posts a notice, once or again and again.',
        'drover cron add --every 2h --command make'),
    });
  }

  return {
    element: view.element,
    select(id) {
      view.select(id);
      view.rows.select(id);
      refresh();
    },
  };
}

function row(schedule) {
  const state = stateOf(schedule);
  return [
    dot(state),
    h('span.title', nameOf(schedule)),
    h('span.aside', schedule.state.nextRunAtMs ? relative(schedule.state.nextRunAtMs) : ''),
    h('span.subtitle', state.label !== 'Scheduled' && h('span.state', { class: state.tone }, state.label), h('span', timingOf(schedule))),
    h('span.chips', h('span.chip', agentOf(schedule.sessionKey))),
  ];
}
