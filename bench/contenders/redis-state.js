import Redis from 'ioredis';

export function connect({ port }) {
  const redis = new Redis({ host: '127.0.0.1', port, enableAutoPipelining: true });
  return { put: (key, value) => redis.set(key, JSON.stringify(value)), close: () => redis.quit() };
}
