import { connect as connectDirectly } from './waybill.js';

export function connect({ grpcUrl, token, folder }) {
  return connectDirectly({ url: grpcUrl, token, folder });
}
