import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { messageOf } from '../../src/support/errors.js';
import { Store, useStore } from '../lib/store.js';
import { refresh } from '../lib/use-live.js';
import { Icon } from './icon.js';

export interface Question {
  title: string;
  detail: string;
  /** The label of the button that goes ahead. */
  verb: string;
  harmful: boolean;
}

const asking = new Store<(Question & { answer(yes: boolean): void }) | undefined>(undefined);
const notice = new Store<{ text: string; tone?: 'good' | 'bad' } | undefined>(undefined);

const noticeMs = 6000;

/** Makes a change, after asking if there is a `question`. It tells how that went, and refreshes the page. */
export async function act(change: () => Promise<unknown>, question?: Question): Promise<void> {
  if (question && !(await new Promise((answer) => asking.set({ ...question, answer })))) return;
  notice.set({ text: 'Working…' });
  try {
    const outcome = await change();
    notice.set(typeof outcome === 'string' ? { text: outcome, tone: 'good' } : undefined);
  } catch (error) {
    notice.set({ text: messageOf(error), tone: 'bad' });
  }
  refresh();
}

export function Feedback() {
  return (
    <>
      <Confirmation />
      <Notice />
    </>
  );
}

function Confirmation() {
  const question = useStore(asking);
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), [question]);
  if (!question) return null;

  const answer = (yes: boolean) => {
    dialog.current?.close();
    question.answer(yes);
    asking.set(undefined);
  };
  // The first button gets the focus, so Enter alone harms nothing.
  return (
    <dialog ref={dialog} aria-labelledby="question" onCancel={() => answer(false)}>
      <h2 id="question">{question.title}</h2>
      <p>{question.detail}</p>
      <div class="actions">
        <button type="button" onClick={() => answer(false)}>
          Go back
        </button>
        <button type="button" class={question.harmful ? 'harmful' : 'primary'} onClick={() => answer(true)}>
          {question.verb}
        </button>
      </div>
    </dialog>
  );
}

/** A failure stays until it is dismissed. */
function Notice() {
  const shown = useStore(notice);
  useEffect(() => {
    const timer = setTimeout(() => shown?.tone === 'good' && notice.set(undefined), noticeMs);
    return () => clearTimeout(timer);
  }, [shown]);

  return (
    <div role="status">
      {shown && (
        <div class={`notice ${shown.tone ?? ''}`}>
          {shown.tone && <Icon name={shown.tone} />}
          <span>{shown.text}</span>
          {shown.tone === 'bad' && (
            <button type="button" onClick={() => notice.set(undefined)}>
              Dismiss
            </button>
          )}
        </div>
      )}
    </div>
  );
}
