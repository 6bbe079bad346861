import { type Finding, problem, warning } from '../../support/findings.js';

// By the numbers that Linux's statfs gives.

const networked: Record<number, string> = {
  26985: 'NFS',
  20859: 'SMB',
  4283649346: 'SMB',
  4266872130: 'SMB',
  16914839: '9P',
  12805120: 'CephFS',
  1397113167: 'AFS',
  1799439955: 'AFS',
  198183888: 'Lustre',
  18225520: 'GFS2',
  1952539503: 'OCFS2',
  2020557398: "VirtualBox's shared folders",
};

const inMemory: Record<number, string> = { 16914836: 'tmpfs', 2240043254: 'ramfs' };

const [fuse, overlay] = [0x65735546, 0x794c7630];

const move = 'Move it to a local disk with `waybill copy`.';

export function judgeFileSystem(folder: string, type: number): Finding | undefined {
  if (networked[type]) {
    return problem(
      `${folder} is on a network file system (${networked[type]}), where SQLite's locks and log can corrupt it.`,
      `${move} For several machines, use PostgreSQL.`,
    );
  }
  if (inMemory[type]) return problem(`${folder} is in memory (${inMemory[type]}), so a restart loses all of it.`, move);
  if (type === fuse) {
    return warning(`${folder} is on a FUSE file system, which may be remote, or may not lock or sync.`, move);
  }
  if (type !== overlay) return undefined;
  return warning(`${folder} is in a container's own layer, which is thrown away with it.`, 'Put it on a volume.');
}
