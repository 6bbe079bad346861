import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { abortError, type ErrorCode, messageOf, WaybillError } from '../support/errors.js';
import type { Connection } from './context.js';
import { tlsOf } from './destination.js';
import type { DestinationMessage } from './messages.js';

const maxReplyLength = 4096;

export interface Post {
  headers: Record<string, string>;
  body: Uint8Array | string;
}

/** It follows no redirect, and uses no proxy. */
export function httpConnection(to: DestinationMessage): Connection<Post> {
  const url = new URL(to.url);
  const { Agent, request } = url.protocol === 'https:' ? https : http;
  const agent = new Agent({ keepAlive: true, ...tlsOf(to) });
  const authorization = to.token ? { authorization: `Bearer ${to.token}` } : {};

  async function post({ headers, body }: Post, signal: AbortSignal) {
    const sent = request(url, { method: 'POST', agent, signal, headers: { ...headers, ...authorization } });
    const [response] = (await once(sent.on('error', () => {}).end(body), 'response')) as [IncomingMessage];
    let text = '';
    for await (const piece of response.setEncoding('utf8')) {
      text += piece;
      if (text.length > maxReplyLength) break;
    }
    return { status: response.statusCode ?? 0, text };
  }

  return {
    async send(message, signal) {
      const { status, text } = await post(message, signal).catch((error) => {
        if (signal.aborted) throw abortError(signal);
        throw new WaybillError('UNAVAILABLE', `${url.host} can't be reached: ${messageOf(error)}. Check that it runs.`);
      });
      if (status < 200 || status > 299) throw refusalOf(`${url.host} answered with status ${status}.`, text);
    },
    close: () => agent.destroy(),
  };
}

/** A Waybill server says why it refuses. Of any other, all that is known is that it didn't take the message. */
function refusalOf(summary: string, text: string): WaybillError {
  try {
    const { code, message } = JSON.parse(text);
    if (/^[A-Z_]{1,40}$/.test(code) && typeof message === 'string') {
      return new WaybillError(code as ErrorCode, `${summary} ${message}`);
    }
  } catch {}
  return new WaybillError('UNAVAILABLE', summary);
}
