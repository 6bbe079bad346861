/**
 * A token of a key or election has one owner. Once a token has been seen, no call that begins later is given a lower
 * one, and no write with a lower one is accepted.
 */
export function fencing(fail) {
  const [highest, owners, floors] = [new Map(), new Map(), new WeakMap()];
  const counts = { accepted: 0, refused: 0 };
  const noteFloor = (call, key) => floors.set(call, highest.get(key) ?? 0);
  const raise = (key, token) => highest.set(key, Math.max(token, highest.get(key) ?? 0));

  return {
    on: {
      owner: (call) => noteFloor(call, call.key),
      'owner ok'(event) {
        const { token, owner, call } = event;
        if (token === undefined) return;
        const floor = floors.get(call);
        if (token < floor) fail(`${call.how} gave token ${token} for ${call.key}, after ${floor} was seen`, event);
        raise(call.key, token);

        const name = `Token ${token} of ${call.key}`;
        if ((owners.get(name) ?? owner) !== owner) fail(`${name} went to ${owners.get(name)} and to ${owner}`, event);
        owners.set(name, owner);
      },
      put: (call) => noteFloor(call, call.fence),
      'put ok'(event) {
        const { fence, token } = event.call;
        if (!fence) return;
        counts.accepted++;
        const floor = floors.get(event.call);
        if (token < floor) fail(`A write with token ${token} of ${fence} was accepted, after ${floor} was seen`, event);
      },
      'put failed'({ code }) {
        if (code === 'FENCED') counts.refused++;
      },
    },
    end() {
      if (counts.accepted === 0) fail('No fenced write was made, so nothing was checked');
      return `${owners.size} tokens, ${counts.accepted} writes accepted and ${counts.refused} refused`;
    },
  };
}
