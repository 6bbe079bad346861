import { messageOf, WaybillError } from '../support/errors.js';
import { type Address, formatAddress } from '../support/network.js';

/** How long calls under way get to finish when the server stops. */
export const stopGraceMs = 5000;

export interface Listener {
  url: string;
  close(): Promise<void>;
}

export function listenError(address: Address, cause: unknown): WaybillError {
  return new WaybillError(
    'INVALID_ARGUMENT',
    `Can't listen on ${formatAddress(address)}: ${messageOf(cause)}. Check the address, and that the port is free.`,
    { cause },
  );
}
