import type { Context, Part } from '../db/part.js';
import type { Credentials } from '../generated/waybill/local/oversight_pb.js';
import type { Tokens } from '../generated/waybill/v1/tokens_pb.js';
import { hashSecret, mintSecret } from '../support/secrets.js';
import type { Implementation } from '../support/service.js';
import { pause } from '../support/signals.js';
import { createToken, findTokens, listTokens, revokeToken, rotateToken } from './rules.js';
import { migrations } from './tables.js';
import { trustMs } from './trust.js';

/** After this no server, on any machine, still accepts the secret that has just been removed. */
const outwaitTrust = () => pause(trustMs + 20);

export function tokensPart({
  db,
}: Context): Part<{ tokens: Implementation<typeof Tokens>; credentials: Implementation<typeof Credentials> }> {
  return {
    migrations,
    upkeep: [],
    services: {
      tokens: {
        async create(request) {
          const token = mintSecret('wb');
          await db.write((tx) => createToken(tx, request, hashSecret(token)));
          return { name: request.name, token };
        },

        async rotate({ name }) {
          const token = mintSecret('wb');
          await db.write((tx) => rotateToken(tx, name, hashSecret(token)));
          await outwaitTrust();
          return { name, token };
        },

        async revoke({ name }) {
          await db.write((tx) => revokeToken(tx, name));
          await outwaitTrust();
          return {};
        },

        list: () => db.read(async (tx) => ({ tokens: await listTokens(tx) })),
        identify: async (_, { caller }) => ({ name: caller.name }),
      },

      credentials: {
        find: (request) => db.read(async (tx) => ({ found: await findTokens(tx, request) })),
      },
    },
  };
}
