import { promisify } from 'node:util';
import { credentials, loadPackageDefinition } from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';

export const { Antri } = loadPackageDefinition(
  loadSync(new URL('../../proto/antri/antri.proto', import.meta.url).pathname, { defaults: true }),
);

export function connect({ antriUrl }) {
  const client = new Antri(antriUrl.replace('grpc://', ''), credentials.createInsecure());
  const method = (name) => promisify(client[name].bind(client));
  return {
    add: method('AddTasks'),
    get: method('GetTasks'),
    commit: method('CommitTasks'),
    close: () => client.close(),
  };
}
