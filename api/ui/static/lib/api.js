import { t } from './i18n.js';
import { parse } from './json.js';

/** A refusal by the server, or the lack of an answer. */
export class Problem extends Error {
  /**
   * @param {number} status
   * @param {Fault} fault
   */
  constructor(status, fault) {
    super(fault.detail);
    this.status = status;
    this.fault = fault;
  }
}

/** @typedef {{ body?: Json | Blob, headers?: Record<string, string>, signal?: AbortSignal }} Sending A string body is sent as it is. */

/**
 * @param {string} method
 * @param {string} path
 * @param {Sending} [sending]
 * @returns {Promise<any>}
 */
export async function call(method, path, { body, headers, signal } = {}) {
  const content = body === undefined || body instanceof Blob || typeof body === 'string' ? body : JSON.stringify(body);
  let response;
  let text;
  try {
    response = await fetch(path, { method, body: content, headers, signal });
    text = await response.text();
  } catch {
    signal?.throwIfAborted();
    throw unreachable();
  }
  signal?.throwIfAborted();
  if (response.status === 401 && path !== '/v1/session') dispatchEvent(new Event('signed-out'));
  return answer(response.status, response.headers.get('Content-Type'), text);
}

const unreachable = () => new Problem(0, { code: 'unreachable', detail: t('The server does not answer.') });

/**
 * @param {number} status
 * @param {string | null} type
 * @param {string} text
 */
function answer(status, type, text) {
  const body = type?.includes('json') ? parse(text) : null;
  if (status < 300) return body;
  throw new Problem(status, body ?? { code: 'unreachable', detail: t('The server answered with status {0}.', status) });
}

/**
 * Posts a file. Unlike fetch, this tells how much of it has gone.
 * @param {string} path
 * @param {Blob} file
 * @param {(share: number) => void} progress
 * @returns {Promise<any>}
 */
export async function upload(path, file, progress) {
  const request = new XMLHttpRequest();
  await new Promise((resolve, reject) => {
    request.upload.onprogress = (event) => progress(event.loaded / event.total);
    request.onload = resolve;
    request.onerror = () => reject(unreachable());
    request.open('POST', path);
    request.send(file);
  });
  return answer(request.status, request.getResponseHeader('Content-Type'), request.responseText);
}

/**
 * The path of a dataset, or of something in it.
 * @param {{ name: string }} dataset
 * @param {...string} parts
 */
export const at = (dataset, ...parts) => `/v1/datasets/${[dataset.name, ...parts].map(encodeURIComponent).join('/')}`;

/**
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
export const get = (path, signal) => call('GET', path, { signal });

/**
 * @param {string} path
 * @param {Json} [body]
 * @param {AbortSignal} [signal]
 */
export const post = (path, body, signal) => call('POST', path, { body, signal });

/**
 * Returns a source of signals, each of which ends the one before it. A call whose signal has ended
 * never returns, so a late reply cannot overwrite a newer one.
 * @param {AbortSignal} [outer] ends them all
 */
export function latest(outer) {
  let current = new AbortController();
  outer?.addEventListener('abort', () => current.abort());
  return () => {
    current.abort();
    current = new AbortController();
    if (outer?.aborted) current.abort();
    return current.signal;
  };
}

/**
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 */
export async function pause(milliseconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal.throwIfAborted();
}

/**
 * @param {unknown} error
 * @returns {Fault}
 */
export const faultOf = (error) =>
  error instanceof Problem ? error.fault : { code: '', detail: error instanceof Error ? error.message : String(error) };
