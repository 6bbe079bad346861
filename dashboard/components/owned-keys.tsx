import type { OwnedKeys } from '../api/messages.js';
import { plural } from '../lib/format.js';
import { useLive } from '../lib/use-live.js';
import { Loaded } from './page.js';
import { Pager, usePaging } from './pager.js';

/** Whose keys are on show, and how to get a page of them. */
export interface Owner {
  title: string;
  load(after: number): Promise<OwnedKeys>;
}

export function KeysButton({
  keys,
  owner,
  show,
}: {
  keys: number | undefined;
  owner: Owner;
  show(owner: Owner): void;
}) {
  if (!keys) return null;
  return (
    <button type="button" class="link" title={owner.title} onClick={() => show(owner)}>
      {plural(keys, 'key')}
    </button>
  );
}

export function Keys({ owner: { title, load }, close }: { owner: Owner; close(): void }) {
  const paging = usePaging(0);
  const live = useLive([paging.cursor], () => load(paging.cursor));
  return (
    <section class="keys" aria-label={title}>
      <div class="section-head">
        <h3>{title}</h3>
        <button type="button" class="quiet" onClick={close}>
          Close
        </button>
      </div>
      <Loaded live={live}>
        {({ keys, next }) => (
          <>
            <ul class="chips">
              {keys.map((key) => (
                <li key={key}>
                  <code>{key}</code>
                </li>
              ))}
            </ul>
            <Pager paging={paging} next={next} />
          </>
        )}
      </Loaded>
    </section>
  );
}
