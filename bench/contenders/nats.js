import { AckPolicy, jetstream, jetstreamManager, RetentionPolicy, StorageType } from '@nats-io/jetstream';
import { connect as connectNats } from '@nats-io/transport-node';

export async function connect({ port, run }) {
  const connection = await connectNats({ servers: `127.0.0.1:${port}` });
  const manager = await jetstreamManager(connection);
  await manager.streams.add({
    name: run,
    subjects: [run],
    retention: RetentionPolicy.Workqueue,
    storage: StorageType.File,
  });
  await manager.consumers.add(run, {
    durable_name: 'workers',
    ack_policy: AckPolicy.Explicit,
    max_ack_pending: 20_000,
  });
  const stream = jetstream(connection);
  const consumer = await stream.consumers.get(run, 'workers');
  const add = (data) => stream.publish(run, JSON.stringify(data));

  return {
    add,
    addMany: (items) => Promise.all(items.map(add)),
    work(_, handler) {
      const callback = (message) => {
        handler(message.json());
        message.ack();
      };
      const consuming = consumer.consume({ max_messages: 1000, callback });
      return async () => {
        (await consuming).stop();
        while ((await consumer.info()).num_ack_pending > 0);
      };
    },
    async close() {
      await manager.streams.delete(run);
      await connection.close();
    },
  };
}
