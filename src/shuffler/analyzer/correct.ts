import { estimate } from '../format/randomized-response.js';
import type { Randomization } from '../format/values.js';
import type { ValueCountMessage } from '../messages.js';
import type { Tallied } from './read.js';

/** Corrects each bucket's counts for randomized response. A listed value that nobody gave gets a row too. */
export async function* corrected(tallied: AsyncIterable<Tallied[]>, randomization: Randomization) {
  let bucket: Tallied[] = [];
  for await (const page of tallied) {
    for (const row of page) {
      if (bucket[0] && (bucket[0].day !== row.day || bucket[0].crowd !== row.crowd)) {
        yield correct(bucket, randomization);
        bucket = [];
      }
      bucket.push(row);
    }
  }
  if (bucket.length > 0) yield correct(bucket, randomization);
}

function correct(bucket: Tallied[], randomization: Randomization): ValueCountMessage[] {
  const { day, crowd } = bucket[0] as Tallied;
  const total = bucket.reduce((sum, { count }) => sum + count, 0);
  return randomization.values.map((json) => {
    const observed = bucket.find(({ key }) => key === json)?.count ?? 0;
    return { day, crowd, json, observed, ...estimate(observed, total, randomization) };
  });
}
