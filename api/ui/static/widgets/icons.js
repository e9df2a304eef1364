import { svg } from '../lib/dom.js';

const paths = {
  plus: 'M8 3v10M3 8h10',
  close: 'M4 4l8 8M12 4l-8 8',
  check: 'M3 8.5l3.5 3.5L13 4.5',
  copy: 'M6 6h7v7H6zM3 10V3h7',
  up: 'M8 13V3M4 7l4-4 4 4',
  undo: 'M6 3L3 6l3 3M3 6h6.5a3.5 3.5 0 010 7H7',
  redo: 'M10 3l3 3-3 3M13 6H6.5a3.5 3.5 0 000 7H9',
  link: 'M6.5 9.5l3-3M7 4.5l1-1A3.2 3.2 0 0112.5 8l-1 1M9 11.5l-1 1A3.2 3.2 0 013.5 8l1-1',
  theme: 'M13.5 9.5a5.8 5.8 0 01-7-7 5.8 5.8 0 107 7z',
  chevron: 'M6 4l4 4-4 4',
  download: 'M8 2.5v8M4.5 7L8 10.5 11.5 7M3 13.5h10',
  leave: 'M6 3H3v10h3M7 8h7M11 5l3 3-3 3',
};

/** @typedef {keyof typeof paths} Icon */

/** @param {Icon} name */
export const icon = (name) =>
  svg('svg', { class: `icon ${name}`, viewBox: '0 0 16 16', 'aria-hidden': 'true' }, svg('path', { d: paths[name] }));
