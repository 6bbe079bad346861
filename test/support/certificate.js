import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { temporaryFolder } from './targets.js';

/** Paths of a self-signed certificate for `address`, which is therefore its own authority. */
export function certificate(address = '127.0.0.1') {
  const folder = temporaryFolder();
  const [cert, key] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
  const flags = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test'.split(' ');
  execFileSync('openssl', [...flags, '-addext', `subjectAltName=IP:${address}`, '-out', cert, '-keyout', key], {
    stdio: 'ignore',
  });
  return { cert, key };
}
