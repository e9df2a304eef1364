import { chinese } from './chinese.js';

export let language = localStorage.getItem('language') ?? (navigator.language.startsWith('zh') ? 'zh-CN' : 'en');

export function switchLanguage() {
  language = language === 'en' ? 'zh-CN' : 'en';
  localStorage.setItem('language', language);
}

/**
 * Translates an English phrase, and puts the values in place of {0}, {1} and so on.
 * @param {keyof typeof chinese} phrase
 * @param {...(string | number)} values
 */
export function t(phrase, ...values) {
  return (language === 'en' ? phrase : chinese[phrase]).replace(/\{(\d)\}/g, (_, place) => String(values[place]));
}
