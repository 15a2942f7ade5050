// An agent's questions. Its choices are suggestions, and any text is an answer.

import { h } from '../lib/dom.js';
import { visible } from '../lib/parts.js';

export function questionnaire({ id, questions }, decide) {
  const fields = questions.map((question, index) => field(question, `${id} ${index}`));
  const answers = () => Object.fromEntries(fields.map(({ answer }, index) => [questions[index].question, answer()]));
  const send = h('button.primary', { disabled: true, onclick: decide('allow-once', answers) }, 'Answer');
  return {
    title: questions.length === 1 ? 'A question' : `${questions.length} questions`,
    body: h('div.questions', {
      oninput: () => { send.disabled = !fields.every(({ answer }) => answer()); },
      onkeydown: event => event.key === 'Enter' && !event.isComposing && send.click(),
    }, fields.map(({ element }) => element)),
    buttons: [h('button', { onclick: decide('deny') }, 'Let the agent decide'), send],
  };
}

function field({ question, options, multiSelect }, name) {
  const choices = options ?? [];
  const own = h('input', { placeholder: choices.length ? 'Or answer in your own words' : 'Your answer', 'aria-label': 'Your own answer' });
  const boxes = choices.map(({ label }) => h('input', { type: multiSelect ? 'checkbox' : 'radio', name, value: label }));
  if (!multiSelect) {
    own.oninput = () => boxes.forEach(box => { box.checked = false; });
    boxes.forEach(box => { box.oninput = () => { own.value = ''; }; });
  }
  return {
    element: h('fieldset', h('legend', visible(question)),
      choices.map(({ label, description }, index) => h('label.choice', boxes[index], h('strong', visible(label)), h('span', visible(description)))),
      own),
    answer: () => [...boxes.filter(box => box.checked), own].map(input => input.value.trim()).filter(Boolean).join(', '),
  };
}
