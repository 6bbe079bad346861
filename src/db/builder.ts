import { CamelCasePlugin, type Dialect, DummyDriver, Kysely } from 'kysely';

/** A Kysely that only compiles. Names are camelCase in TypeScript and snake_case in SQL. */
export function createBuilder(parts: Omit<Dialect, 'createDriver'>): Kysely<unknown> {
  return new Kysely({ dialect: { ...parts, createDriver: () => new DummyDriver() }, plugins: [new CamelCasePlugin()] });
}

export function toCamelCase(column: string): string {
  return column.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());
}
