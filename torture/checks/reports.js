import { threshold } from '../story.js';

/** An acknowledged report is counted once if its crowd reached the threshold, and otherwise never. */
export function reports(fail) {
  const [sent, crowds] = [new Map(), new Map()];
  let counted;
  return {
    on: {
      report({ values, crowd }) {
        for (const value of values) sent.set(value, { crowd });
        crowds.set(crowd, (crowds.get(crowd) ?? 0) + values.length);
      },
      'report ok'({ call }) {
        for (const value of call.values) sent.get(value).acknowledged = true;
      },
      counted(event) {
        counted = new Set(event.counts.map(({ value }) => value));
        for (const { value, crowd, count } of event.counts) {
          if (sent.get(value)?.crowd !== crowd) fail(`Report ${value} was counted, and never sent`, event);
          else if (count !== 1) fail(`Report ${value} was counted ${count} times`, event);
          else if (crowds.get(crowd) < threshold) fail(`Report ${value} was released without a crowd`, event);
        }
        for (const [value, { crowd, acknowledged }] of sent) {
          if (acknowledged && crowds.get(crowd) >= threshold && !counted.has(value))
            fail(`Report ${value} was acknowledged, and never counted`, event);
        }
      },
    },
    end: () => (counted ? `${sent.size} sent, ${counted.size} counted` : 'not judged'),
  };
}
