import { Waybill } from '../../dist/waybill.js';
import { startSink } from '../servers.js';
import { connect as connectWaybill } from './waybill.js';

export async function connect(spec) {
  const client = await connectWaybill({ url: spec.grpcUrl, ...spec });
  const { waybill } = client;
  return {
    ...client,
    callers: 64,
    async declare(role, topic) {
      await waybill[role].configure(topic, role === 'shuffler' ? { to: { url: await startSink() } } : {});
      return waybill[role].publicKey();
    },
    submit: (envelope) => waybill.shuffler.submit(envelope),
    deliver: (batch) => Waybill.backendOf(waybill).services.releases.deliver(batch),
    counted: async () => (await waybill.analyzer.topics())[0].reports,
  };
}
