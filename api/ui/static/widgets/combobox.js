/** @import { Attributes } from './controls.js' */
import { faultOf, latest } from '../lib/api.js';
import { div, fill, h, span } from '../lib/dom.js';
import { explanation } from '../lib/format.js';
import { t } from '../lib/i18n.js';
import { input } from './controls.js';

/** @typedef {{ label: string, note?: string, heading?: string, choose: () => void }} Choice */

let lists = 0;

/**
 * A text box over a list of choices, after the ARIA combobox pattern.
 * @param {(text: string, signal: AbortSignal) => Choice[] | Promise<Choice[]>} suggest
 * @param {Attributes} attributes of the text box
 * @param {(text: string) => void} [typed]
 */
export function combobox(suggest, attributes, typed) {
  const list = h('div', { class: 'choices', role: 'listbox', id: `choices-${++lists}`, tabindex: -1, hidden: true });
  const box = input(
    '',
    (text) => {
      typed?.(text);
      open();
    },
    { role: 'combobox', 'aria-autocomplete': 'list', 'aria-expanded': 'false', 'aria-controls': list.id, ...attributes },
  );
  const next = latest();
  /** @type {Choice[]} */
  let choices = [];
  let active = -1;
  let loading = Promise.resolve();

  function open() {
    const signal = next();
    loading = (async () => {
      let message = t('Nothing matches');
      let found = /** @type {Choice[]} */ ([]);
      try {
        found = await suggest(box.value, signal);
      } catch (error) {
        message = explanation(faultOf(error));
      }
      if (signal.aborted) return;
      choices = found;
      fill(list, choices.length ? choices.map(option) : div('choice-heading', message));
      show(true);
      highlight(box.value && choices.length ? 0 : -1);
    })();
  }

  /** @param {boolean} shown */
  function show(shown) {
    list.hidden = !shown;
    box.setAttribute('aria-expanded', String(shown));
  }

  function close() {
    next();
    show(false);
    highlight(-1);
  }

  /**
   * @param {Choice} choice
   * @param {number} i
   */
  function option(choice, i) {
    return [
      choice.heading && choice.heading !== choices[i - 1]?.heading ? div('choice-heading', choice.heading) : null,
      h('div', { role: 'option', id: `${list.id}-${i}`, onclick: () => choose(i) }, span('clip', choice.label), span('hint', choice.note)),
    ];
  }

  /** @param {number} i */
  function highlight(i) {
    active = i;
    const options = [...list.querySelectorAll('[role=option]')];
    for (const [place, element] of options.entries()) element.setAttribute('aria-selected', String(place === i));
    box.setAttribute('aria-activedescendant', options[i]?.id ?? '');
    options[i]?.scrollIntoView({ block: 'nearest' });
  }

  /** @param {number} i */
  function choose(i) {
    close();
    choices[i]?.choose();
  }

  box.addEventListener('keydown', async (event) => {
    if (event.isComposing) return; // These keys belong to the input method while it is open.
    if (event.key === 'ArrowDown' || event.key === 'ArrowUp') {
      event.preventDefault();
      if (list.hidden) open();
      else highlight(event.key === 'ArrowDown' ? (active + 1) % choices.length : (active > 0 ? active : choices.length) - 1);
    } else if (event.key === 'Enter') {
      event.preventDefault();
      await loading; // The list in view may be for an earlier text.
      if (active >= 0) choose(active);
    } else if (event.key === 'Escape' && !list.hidden) {
      event.preventDefault();
      close();
    }
  });
  box.addEventListener('click', open);
  box.addEventListener('blur', close);
  list.addEventListener('mousedown', (event) => event.preventDefault()); // The box keeps the focus.
  return { element: div('combobox', box, list), box, open };
}
