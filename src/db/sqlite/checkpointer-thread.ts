import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import BetterSqlite3 from 'better-sqlite3';

const port = parentPort as MessagePort;
const connection = new BetterSqlite3(workerData.file, { fileMustExist: true });
for (const pragma of workerData.pragmas) connection.exec(`pragma ${pragma}`);

port.on('message', (command: 'checkpoint' | 'close') => {
  if (command === 'close') {
    connection.close();
    port.close();
    return;
  }
  try {
    connection.exec('pragma wal_checkpoint(passive)');
  } catch {
    // The log still holds everything, and a writer that meets the same trouble reports it.
  }
});
