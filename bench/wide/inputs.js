// Seeded inputs that differ from those of the tuned suites: uneven sizes, text beyond ASCII, and keys in no order.
import { createCipheriv, createHash } from 'node:crypto';

export function createInputs(seed) {
  const key = createHash('sha256').update(seed).digest();
  const stream = createCipheriv('aes-256-ctr', key, Buffer.alloc(16));
  const noise = (length) => stream.update(Buffer.alloc(length));
  const chance = () => noise(4).readUInt32LE() / 2 ** 32;
  const below = (limit) => Math.floor(chance() * limit);
  /** As many from 10 to 100 as from 100 to 1,000. */
  const spread = (least, most) => Math.round(least * (most / least) ** chance());

  const alphabets = ['abcdefghiklmnoprstuv', 'abcdefghiklmnoprstuv', 'aäeéikoöprstü', 'абвгдеклмнор', '山川田中本日'];
  const words = Array.from({ length: 5000 }, (_, n) => {
    const letters = alphabets[n % alphabets.length];
    return Array.from({ length: 2 + below(8) }, () => letters[below(letters.length)]).join('');
  });
  const word = () => words[spread(1, words.length) - 1];
  const prose = Array.from({ length: 200_000 }, word).join(' ');
  function text(length) {
    const start = below(prose.length - length);
    return prose.slice(start, start + length);
  }
  const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));

  return {
    below,
    times,
    /** From 60 bytes to 5 KB of JSON. */
    records: (count) =>
      times(count, (n) => ({ n, amount: chance() * 100, tags: [word()], note: text(spread(5, 3000)) })),
    /** All different, and three parts deep. */
    keys: (count) => times(count, () => `${word()}/${below(50)}/${noise(6).toString('hex')}`),
    /** A few are common, and most are rare. */
    tenants: (count) => times(count, () => `tenant-${spread(1, count)}`),
    /** Stretches of text and of noise. */
    content(length) {
      const pieces = [];
      for (let left = length; left > 0; left -= pieces.at(-1).length) {
        const size = Math.min(left, spread(1000, 100_000));
        pieces.push(chance() < 0.7 ? Buffer.from(text(size)) : noise(size));
      }
      return Buffer.concat(pieces, length);
    },
    sizes: (count, least, most) => times(count, () => spread(least, most)),
  };
}
