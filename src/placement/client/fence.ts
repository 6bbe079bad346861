import { keyText, nameText, wholeNumber } from '../../support/options.js';
import { z } from '../../support/zod.js';

/** An assignment, a key given to `onAssign`, or a lead. A write that carries a stale one is refused. */
export type Fence = { key: string; token: number; pool?: string } | { election: string; token: number };

const expected = 'expected an assignment or a lead';

export const fence = z
  .object(
    {
      token: wholeNumber(1, Number.MAX_SAFE_INTEGER),
      pool: nameText.optional(),
      key: keyText.optional(),
      election: nameText.optional(),
    },
    expected,
  )
  .refine(({ key, election }) => (key === undefined) !== (election === undefined), expected);
