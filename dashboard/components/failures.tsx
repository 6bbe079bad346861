import type { JobError } from '../../src/queue/job-error.js';
import type { Failure } from '../api/messages.js';
import { Card } from './page.js';
import { Time } from './widgets.js';

const shownLength = 20_000;

/** Newest first, and that one open. */
export function Failures({ failures }: { failures: Failure[] }) {
  if (failures.length === 0) return null;
  return (
    <Card title="Failed attempts">
      {failures.toReversed().map(({ attempt, at, error }, index) => {
        const thrown: JobError = JSON.parse(error);
        return (
          <details key={`${attempt} ${at}`} class="failure" open={index === 0}>
            <summary>
              <strong>{attempt > 0 ? `Attempt ${attempt}` : 'Never ran'}</strong>
              <span class="clip alarming">{headline(thrown).slice(0, 300)}</span>
              <Time at={at} />
            </summary>
            <pre class="value">
              {trace(thrown)
                .slice(0, shownLength)
                .split(/^/m)
                .map((line, number) => (
                  <span key={number} class={classOf(line)}>
                    {line}
                  </span>
                ))}
            </pre>
          </details>
        );
      })}
    </Card>
  );
}

/** The application's own frames stand out from those of its libraries. */
function classOf(line: string): string | undefined {
  if (!/^\s+at /.test(line)) return undefined;
  return /node_modules|node:/.test(line) ? 'frame muted' : 'frame';
}

const headline = ({ name, message }: JobError) => [name, message].filter(Boolean).join(': ');

/** A worker in another language may have sent anything as a code or a cause. */
function trace(error: JobError): string {
  const { message, stack = '', code, cause } = error;
  const lines = [
    !String(stack).includes(message) && headline(error),
    stack,
    code && `    code: ${JSON.stringify(code)}`,
  ];
  return [...lines, cause?.message && `Caused by ${trace(cause)}`].filter(Boolean).join('\n');
}
