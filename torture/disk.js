import { execFileSync } from 'node:child_process';
import { mkdirSync, statfsSync } from 'node:fs';

const roomy = '4g';

/** Mounts a file system that can be made full in an instant. */
export function mountDisk(path) {
  mkdirSync(path);
  execFileSync('mount', ['-t', 'tmpfs', '-o', `size=${roomy}`, 'tmpfs', path]);
  const resize = (size) => execFileSync('mount', ['-o', `remount,size=${size}`, path], { stdio: 'ignore' });
  function usedBytes() {
    const { blocks, bfree, bsize } = statfsSync(path);
    return (blocks - bfree) * bsize;
  }

  return {
    path,
    usedBytes,
    /** Takes away all the room that is left. It does nothing if a file grows at that very moment. */
    fill() {
      try {
        resize(usedBytes());
      } catch {}
    },
    free: () => resize(roomy),
    unmount: () => execFileSync('umount', ['--lazy', path]),
  };
}
