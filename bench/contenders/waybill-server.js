import { connect as connectDirectly } from './waybill.js';

export function connect({ grpcUrl, token }) {
  return connectDirectly({ url: grpcUrl, token });
}
