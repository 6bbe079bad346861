// A key that belongs to an owner, a pool or a family is stored behind that name, which holds no control
// character. In one column a list of keys is always an index lookup; over two, PostgreSQL may scan.

const separator = '\x1f';

export function scoped(scope: string, key: string): string {
  return scope + separator + key;
}

export function unscoped(stored: string): string {
  return stored.slice(stored.indexOf(separator) + 1);
}

export function scopeOf(stored: string): string {
  return stored.slice(0, stored.indexOf(separator));
}
