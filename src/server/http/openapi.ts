import type { Route } from './route.js';
import { refusal } from './shapes.js';

const text = { type: 'string' };
const content = (schema: object, type = 'application/json') => ({ [type]: { schema } });

export function describeApi(routes: Route[]): object {
  const paths: Record<string, object> = {};
  for (const route of routes) {
    const named = route.path.replace('*', ':key');
    const path = named.replace(/:(\w+)/g, '{$1}');
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: describeRoute({ ...route, path: named }) };
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Waybill', version: '1' },
    security: [{ token: [] }],
    components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
    paths,
  };
}

function describeRoute({
  path,
  summary,
  query = {},
  takes,
  gives,
  status = 200,
  contentType,
  streamsBody,
}: Route): object {
  return {
    summary,
    parameters: [
      ...[...path.matchAll(/:(\w+)/g)].map(([, name]) => ({ name, in: 'path', required: true, schema: text })),
      ...Object.entries(query).map(([name, description]) => ({ name, in: 'query', description, schema: text })),
    ],
    requestBody: takes && { content: content(takes, streamsBody ? 'application/octet-stream' : undefined) },
    responses: {
      [status]: { description: 'Success.', content: content(gives, contentType) },
      default: { description: 'A failure, with a stable code.', content: content(refusal) },
    },
  };
}
