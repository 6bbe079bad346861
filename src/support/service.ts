import type { DescMessage, DescService, MessageShape } from '@bufbuild/protobuf';
import { WaybillError } from './errors.js';
import { includes } from './key-expr.js';
import { quote } from './names.js';

/** A generated message as a plain object, which crosses threads with no encoding. */
export type Plain<T> = T extends Uint8Array
  ? T
  : T extends (infer Item)[]
    ? Plain<Item>[]
    : T extends object
      ? { [Key in keyof T as Exclude<Key, '$typeName' | '$unknown'>]: Plain<T[Key]> }
      : T;

/** Who makes a call. `name` is a token's name, or empty for the application itself. */
export interface Caller {
  readonly name: string;
  /** Other owners' jobs are unknown to it. */
  readonly ownJobsOnly?: boolean;
  /** In a call that names no one thing, the key expressions of the names that it may see. */
  readonly within?: string[];
  /** As key expressions: the queues that it may see, add to and work, and the keys that it may read and write. Absent for no limits. */
  readonly reach?: Record<'queues' | 'adds' | 'works' | 'keys' | 'writes', string[]>;
}

export const application: Caller = { name: '' };

export function isKnownTo(caller: Caller, { owner }: { owner: string }): boolean {
  return !caller.ownJobsOnly || owner === caller.name;
}

export function canSee({ within }: Caller, name: string): boolean {
  return within?.some((pattern) => includes(pattern, name)) ?? true;
}

export function deniedError(token: string, needed: string): WaybillError {
  return new WaybillError('PERMISSION_DENIED', `The token ${quote(token)} may not do this. It needs ${needed}.`);
}

/** What every call carries. */
export interface Call {
  readonly caller: Caller;
  readonly signal: AbortSignal;
}

export type Input<Method> = Method extends { input: infer Message extends DescMessage; methodKind: infer Kind }
  ? Kind extends 'unary' | 'server_streaming'
    ? Plain<MessageShape<Message>>
    : AsyncIterable<Plain<MessageShape<Message>>>
  : never;

export type Output<Method> = Method extends { output: infer Message extends DescMessage; methodKind: infer Kind }
  ? Kind extends 'unary' | 'client_streaming'
    ? Promise<Plain<MessageShape<Message>>>
    : AsyncIterable<Plain<MessageShape<Message>>>
  : never;

/** A service as a part implements it. */
export type Implementation<Service extends DescService> = {
  [Name in keyof Service['method']]: (
    request: Input<Service['method'][Name]>,
    call: Call,
  ) => Output<Service['method'][Name]>;
};

/** A service as a client calls it, through any transport. */
export type Client<Service extends DescService> = {
  [Name in keyof Service['method']]: (
    request: Input<Service['method'][Name]>,
    call?: Partial<Call>,
  ) => Output<Service['method'][Name]>;
};
