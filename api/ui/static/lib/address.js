// The whole state of a page stands after the # of its address: #/DATASET/PAGE/ITEM?PARAMS.

export function here() {
  const url = new URL(`page:${location.hash.slice(1)}`);
  const [, dataset = '', page = '', item = ''] = url.pathname.split('/');
  return { dataset, page, item, params: url.searchParams };
}

/**
 * @param {{ name: string }} dataset
 * @param {string} page
 * @param {Record<string, string>} [params]
 */
export function link(dataset, page, params = {}) {
  const query = String(new URLSearchParams(params));
  return `#/${dataset.name}/${page}${query && `?${query}`}`;
}

/**
 * Sets parameters, or removes the empty ones, without leaving the page.
 * @param {Record<string, string>} changes
 */
export function remember(changes) {
  const { dataset, page, params } = here();
  const kept = Object.entries({ ...Object.fromEntries(params), ...changes }).filter(([, value]) => value);
  history.replaceState(null, '', link({ name: dataset }, page, Object.fromEntries(kept)));
}

/**
 * Goes to a page, or loads the present one afresh.
 * @param {string} [address]
 */
export function go(address = location.hash) {
  if (address === location.hash) dispatchEvent(new Event('hashchange'));
  else location.hash = address;
}
