// Hosted agents: one row for each tree of sessions.

import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { agentOf, cost, count, folderName, relative } from '../lib/format.js';
import { dot, empty } from '../lib/parts.js';
import { poll } from '../lib/poll.js';
import { split } from '../lib/split.js';
import { treeDetail } from './detail.js';
import { asking } from './timeline.js';
import { flatten, grow, rootOf, roots } from './trees.js';
import { work } from './work.js';

const maxSessions = 1000;

export function agentsView(signal) {
  let nodes, selected;

  const view = split(signal, {
    section: 'agents', onFilter: render,
    open: (_, life) => ({ ...treeDetail(life), workOf: work(life) }),
  });

  const refresh = poll(signal, 1000, async () => {
    const [{ sessions }, { approvals }] = await Promise.all([
      call('sessions.list', { limit: maxSessions, includeArchived: true }, { signal }), call('exec.approval.list', {}, { signal })]);
    nodes = grow(sessions ?? [], approvals ?? []);
    render();
    const [node, key, { detail }] = [nodes.get(selected), selected, view];
    const treeWork = node && (await detail.workOf(rootOf(node)));
    if (key === selected) await detail?.update(node, treeWork);
  });

  function render() {
    if (!nodes) return;
    const matches = view.matcher();
    const trees = roots(nodes)
      .filter(root => matches(flatten(root).flatMap(({ key, name, session }) => [key, name, session?.cwd])))
      .sort((a, b) => Boolean(b.busy) - Boolean(a.busy) || b.updatedAt - a.updatedAt);
    const groups = Map.groupBy(trees, root => agentOf(root.key));
    const items = [...groups.keys()].sort().flatMap(agent => [
      { heading: agent, render: () => [h('strong', agent), h('span.aside', cost(groups.get(agent).reduce((sum, root) => sum + root.costUsd, 0)))] },
      ...groups.get(agent).map(root => ({ id: root.key, render: () => row(root) })),
    ]);
    view.update(items, {
      total: nodes.size,
      ifEmpty: empty('No agents yet', 'Sub-agents, and other sessions that drover hosts, appear here with their transcripts and cost.',
        "drover spawn 'Which tests are slowest?'"),
    });
    const rootKey = nodes.has(selected) ? rootOf(nodes.get(selected)).key : selected;
    view.select(rootKey);
    view.rows.select(rootKey);
  }

  return {
    element: view.element,
    select(key) {
      selected = key;
      render();
      refresh();
    },
  };
}

function row(root) {
  const folder = flatten(root).find(node => node.session).session.cwd;
  const notes = [root.busy && `${root.busy} working`, root.size > 1 && count(root.size - 1, 'sub-agent'), folderName(folder)];
  const asks = flatten(root).some(node => node.asks);
  return [
    dot(asks ? asking : root.busy ? { label: 'Working', tone: 'live' } : { label: 'Idle', tone: 'idle' }),
    h('span.title', root.name),
    h('span.aside', cost(root.costUsd)),
    h('span.subtitle', asks && h('span.state', { class: asking.tone }, asking.label), notes.filter(Boolean).join(' · ')),
    h('span.aside', root.busy ? '' : relative(root.updatedAt)),
  ];
}
