import { open } from 'node:fs/promises';
import { join } from 'node:path';

export async function connect({ url }) {
  const folder = await open(url);
  let count = 0;
  return {
    async putBytes(bytes) {
      const file = await open(join(url, `${count++}`), 'wx');
      await file.write(bytes);
      await Promise.all([file.sync(), folder.sync()]);
      await file.close();
    },
    close: () => folder.close(),
  };
}
