import { onTestFinished } from 'vitest';
import { listenAsProxy } from './tcp-proxy.js';

/** A TCP proxy to a loopback port, for one test. `inspect` is as for `listenAsProxy`. */
export async function startProxy(port, inspect) {
  const proxy = await listenAsProxy(() => port, inspect);
  onTestFinished(proxy.close);
  return proxy;
}
