// A list of any length, of which only the rows in sight are in the document.

import { h, onResize, show } from './dom.js';
import { isSpokenFor } from './keys.js';
import { href } from './route.js';

const rowHeight = 56;
const headingHeight = 36;
const overscan = 2 * rowHeight;

// An item is {id, render} or {heading, render}. render returns its content. onSight tells that other rows may be in sight.
export function list(signal, { section, label, onSight }) {
  const content = h('div.rows');
  const element = h('div.list', { role: 'listbox', 'aria-label': label, tabindex: 0 }, content);
  let placed = [];
  let selected, revealed;

  const inSight = () =>
    placed.filter(({ top, height }) => top + height > element.scrollTop - overscan && top < element.scrollTop + element.clientHeight + overscan);

  function row({ item, key, top, height }) {
    const place = { 'data-key': key, style: { top: `${top}px`, height: `${height}px` } };
    if (item.heading) return h('div.heading', { ...place, role: 'presentation' }, item.render());
    const isSelected = item.id === selected;
    return h('a.row', {
      ...place, href: href(section, item.id), role: 'option', tabindex: -1, id: isSelected && 'selected-row', 'aria-selected': String(isSelected),
    }, item.render());
  }

  function render() {
    const place = revealed !== selected && placed.find(({ item }) => item.id === selected);
    if (place) {
      revealed = selected;
      element.scrollTop = Math.max(Math.min(element.scrollTop, place.top - headingHeight), place.top + place.height - element.clientHeight);
    }
    show(content, inSight().map(row));
    element.setAttribute('aria-activedescendant', selected ? 'selected-row' : '');
  }

  function move(event) {
    if (isSpokenFor(event)) return;
    const page = Math.floor(element.clientHeight / rowHeight);
    const focused = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity };
    const step = { j: 1, k: -1, ...(element.contains(event.target) && focused) }[event.key];
    const ids = step ? placed.filter(({ item }) => !item.heading).map(({ item }) => item.id) : [];
    if (!ids.length) return;
    event.preventDefault();
    element.focus();
    selected = ids[Math.min(Math.max(ids.indexOf(selected) + step, 0), ids.length - 1)];
    location.replace(href(section, selected));
  }

  element.onscroll = () => {
    render();
    onSight?.();
  };
  onResize(element, signal, element.onscroll);
  addEventListener('keydown', move, { signal });

  return {
    element,
    idsInSight: () => inSight().filter(({ item }) => !item.heading).map(({ item }) => item.id),
    select(id) {
      selected = id;
      render();
    },
    // Replaces the items. Once the list is scrolled, what is in sight stays in its place.
    update(items) {
      const anchor = element.scrollTop > 0 && placed.find(({ top }) => top >= element.scrollTop);
      let bottom = 0;
      placed = items.map(item => {
        const height = item.heading ? headingHeight : rowHeight;
        bottom += height;
        return { item, key: item.heading ? `heading ${item.heading}` : `row ${item.id}`, top: bottom - height, height };
      });
      content.style.height = `${bottom}px`;
      element.hidden = !items.length;
      const moved = anchor && placed.find(({ key }) => key === anchor.key);
      if (moved && moved.top !== anchor.top) element.scrollTop += moved.top - anchor.top;
      render();
    },
  };
}
