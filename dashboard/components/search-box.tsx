import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { hrefWith, replace, route } from '../lib/router.js';
import { Icon } from './icon.js';

const settleMs = 250;

export const searchText = () => route.value.query.q?.trim() ?? '';

/** Keeps its text in the address, as `q`. The / key leads here. */
export function SearchBox({ label }: { label: string }) {
  const input = useRef<HTMLInputElement>(null);
  const timer = useRef(0);
  const { q = '' } = route.value.query;

  useLayoutEffect(() => {
    if (input.current && input.current.value !== q) input.current.value = q;
  }, [q]);

  useEffect(() => {
    function onKey(event: KeyboardEvent) {
      if (event.key !== '/' || event.target === input.current) return;
      event.preventDefault();
      input.current?.focus();
    }
    addEventListener('keydown', onKey);
    return () => {
      removeEventListener('keydown', onKey);
      clearTimeout(timer.current);
    };
  }, []);

  function searchAfter(delayMs: number) {
    clearTimeout(timer.current);
    timer.current = window.setTimeout(() => replace(hrefWith({ q: input.current?.value })), delayMs);
  }

  return (
    <label class="search">
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label={label}
        placeholder={label}
        maxLength={250}
        spellcheck={false}
        autocapitalize="off"
        onInput={() => searchAfter(settleMs)}
        onKeyDown={({ key }) => key === 'Enter' && searchAfter(0)}
      />
      <kbd>/</kbd>
    </label>
  );
}
