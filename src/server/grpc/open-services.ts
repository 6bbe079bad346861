import { type DescFile, toBinary } from '@bufbuild/protobuf';
import { FileDescriptorProtoSchema } from '@bufbuild/protobuf/wkt';
import { type Server, ServerInterceptingCall, type ServerInterceptor, status } from '@grpc/grpc-js';
import { ReflectionService } from '@grpc/reflection';
import { HealthImplementation } from 'grpc-health-check';
import { servedServices } from '../../engine/services.js';
import { Health } from '../../generated/grpc/health/v1/health_pb.js';
import { limitRequestSize } from './inbound.js';

// Health and reflection. They tell nothing of what is stored, and need no token.

const maxRequestBytes = 4096;
const maxRequestsPerStream = 200;
const maxStreams = 500;
const checkTimeoutMs = 5000;

/** Returns the way to tell health watchers that the server is stopping. */
export function addOpenServices(server: Server): () => void {
  const names = ['', ...Object.values(servedServices).map(({ typeName }) => typeName)];
  const health = new HealthImplementation(Object.fromEntries(names.map((name) => [name, 'SERVING'])));
  health.addToServer(server);
  new ReflectionService({ waybill: describeFiles() }).addToServer(server);
  return () => {
    for (const name of names) health.setStatus(name, 'NOT_SERVING');
  };
}

/** Anyone may call these services, so nobody may make them hold much. */
export function limitOpenServices(): ServerInterceptor {
  let streams = 0;
  return ({ path }, call) => {
    if (!path.startsWith('/grpc.')) return call as ServerInterceptingCall;
    limitRequestSize(call, maxRequestBytes);

    let requests = 0;
    const refuse = () =>
      call.sendStatus({ code: status.RESOURCE_EXHAUSTED, details: 'Too many calls without a token.' });
    // A health check is never refused for what others hold, and gets only a moment to arrive.
    const isCheck = path.endsWith('/Check');
    const timer = isCheck ? setTimeout(refuse, checkTimeoutMs) : undefined;
    if (!isCheck) streams++;
    return new ServerInterceptingCall(call, {
      start: (listen) =>
        listen({
          onReceiveMetadata: (metadata, next) => (!isCheck && streams > maxStreams ? refuse() : next(metadata)),
          onReceiveMessage: (message, next) => (++requests > maxRequestsPerStream ? refuse() : next(message)),
          onCancel: () => (isCheck ? clearTimeout(timer) : streams--),
        }),
    });
  };
}

/** Our proto files and all that they import, in the form that the reflection service reads. */
function describeFiles() {
  const files = new Set<DescFile>([Health, ...Object.values(servedServices)].map(({ file }) => file));
  for (const file of files) for (const dependency of file.dependencies) files.add(dependency);
  const fileDescriptorProtos = [...files].map(({ proto, dependencies }) => {
    const dependency = dependencies.map((file) => file.proto.name);
    return Buffer.from(toBinary(FileDescriptorProtoSchema, { ...proto, dependency }));
  });
  return { format: 'Protocol Buffer 3 DescriptorProto' as const, type: {}, fileDescriptorProtos } as never;
}
