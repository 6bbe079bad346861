/** Runs `make` on first use, and again only after a failure. `kept` is the run that has succeeded, or still may. */
export function keepSuccess<Result>(make: () => Promise<Result>): { (): Promise<Result>; kept?: Promise<Result> } {
  const get: ReturnType<typeof keepSuccess<Result>> = () => {
    get.kept ??= make().catch((error) => {
      get.kept = undefined;
      throw error;
    });
    return get.kept;
  };
  return get;
}
