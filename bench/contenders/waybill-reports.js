import { Waybill } from '../../dist/waybill.js';
import { connect as connectWaybill } from './waybill.js';

export async function connect(spec) {
  const client = await connectWaybill({ url: spec.grpcUrl, ...spec });
  const { waybill } = client;
  return {
    ...client,
    callers: 64,
    async declare(role, topic) {
      // No release is due before the run ends, so this destination is never called.
      await waybill[role].configure(topic, role === 'shuffler' ? { to: { url: 'http://127.0.0.1:9' } } : {});
      return waybill[role].publicKey();
    },
    submit: (envelope) => waybill.shuffler.submit(envelope),
    deliver: (batch) => Waybill.backendOf(waybill).services.releases.deliver(batch),
    counted: async () => (await waybill.analyzer.topics())[0].reports,
  };
}
