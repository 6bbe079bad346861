import { stockSuite } from '../../test/support/envelopes.js';

/** Stock @hpke/core, which opens layers and stores nothing. It gets both halves of its key, which spares it a step. */
export async function connect({ callers = 1 }) {
  const recipientKey = await stockSuite.kem.generateKeyPair();
  const publicKey = Buffer.from(await stockSuite.kem.serializePublicKey(recipientKey.publicKey)).toString('base64url');
  const open = (role, layer, binding) =>
    stockSuite.open(
      { recipientKey, enc: layer.subarray(4, 36), info: Buffer.from(`waybill ${role} 1`) },
      layer.subarray(36),
      binding,
    );

  return {
    callers,
    declare: async (role) => `${role}1_${publicKey}`,
    submit: (envelope) => open('shuffler', envelope),
    async deliver({ reports }, binding) {
      const left = [...reports];
      const caller = async () => {
        while (left.length > 0) await open('analyzer', left.pop(), binding);
      };
      await Promise.all(Array.from({ length: callers }, caller));
    },
    close() {},
  };
}
