import type { DescService } from '@bufbuild/protobuf';
import type { Implementation } from './service.js';

/** A service whose code is loaded by its first call. Each call asks `load`, which should keep what it has loaded. */
export function lazyService<Service extends DescService>(
  service: Service,
  load: () => Promise<NoInfer<Implementation<Service>>>,
): Implementation<Service> {
  const methods = service.methods.map(({ localName, methodKind }) => {
    const call = async (...args: unknown[]) => Reflect.get((await load()) as object, localName)(...args);
    async function* stream(...args: unknown[]) {
      yield* await call(...args);
    }
    return [localName, methodKind === 'unary' ? call : stream];
  });
  return Object.fromEntries(methods);
}
