import { useErrorBoundary, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { viewer } from '../api/client.js';
import { OutlookContext, useLiveOutlook } from '../api/outlook.js';
import { can, signOut } from '../api/session.js';
import logo from '../icon.svg';
import { concernsOf } from '../lib/concerns.js';
import { capitalize } from '../lib/format.js';
import { href, type Route, route } from '../lib/router.js';
import { useStore } from '../lib/store.js';
import { applyTheme, storedTheme, themes } from '../lib/theme.js';
import { pageFor, sections } from '../pages/sections.js';
import { act, Feedback } from './feedback.js';
import { Icon } from './icon.js';
import { Trouble } from './page.js';

/** What is round every page. */
export function Shell() {
  const here = useStore(route);
  const path = href(here.parts);
  const outlook = useLiveOutlook();
  const concerns = outlook.data ? concernsOf(outlook.data).length : 0;
  const main = useRef<HTMLElement>(null);
  const arrivedAt = useRef(path);

  // As a real change of page would, this sends the keyboard and the scroll to the top.
  useLayoutEffect(() => {
    if (arrivedAt.current === path) return;
    arrivedAt.current = path;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [path]);

  return (
    <OutlookContext.Provider value={outlook}>
      <div class="shell">
        <button type="button" class="skip" onClick={() => main.current?.focus()}>
          Skip to content
        </button>
        <header class="side">
          <a class="brand" href={href([])}>
            <img src={logo} alt="" /> Waybill
          </a>
          <nav aria-label="Sections">
            {sections
              .filter(({ allowed }) => allowed())
              .map(({ name }) => (
                <a key={name} href={href([name])} aria-current={name === (here.parts[0] ?? 'overview') && 'page'}>
                  <Icon name={name} /> {capitalize(name)}
                  {name === 'overview' && concerns > 0 && <span class="tally">{concerns}</span>}
                </a>
              ))}
          </nav>
          <Account />
        </header>
        <main ref={main} tabIndex={-1}>
          {outlook.error && <Trouble error={outlook.error} stale={outlook.data !== undefined} />}
          <Guarded key={path} route={here} />
        </main>
        <Feedback />
      </div>
    </OutlookContext.Provider>
  );
}

/** A page that can't be drawn leaves the rest usable. */
function Guarded({ route }: { route: Route }) {
  const [error] = useErrorBoundary();
  return error ? <Trouble error={error} /> : pageFor(route);
}

function Account() {
  const [theme, setTheme] = useState(storedTheme);
  const next = themes[(themes.indexOf(theme) + 1) % themes.length] ?? theme;
  useLayoutEffect(() => applyTheme(theme), [theme]);
  return (
    <div class="account">
      <span class="who">
        {viewer.value?.name || 'Full access'}
        {!can('manage') && !can('write') && <span class="badge">read-only</span>}
      </span>
      <button type="button" class="quiet" title={`Switch to ${next}`} onClick={() => setTheme(next)}>
        Theme: {theme}
      </button>
      <button type="button" class="quiet" onClick={() => act(signOut)}>
        Sign out
      </button>
    </div>
  );
}
