import { receiverOn } from './analyzer/receive.js';
import { analyzerService } from './analyzer/service.js';
import type { ShufflerContext } from './context.js';
import { Postman } from './outbox/postman.js';
import { outboxService } from './outbox/service.js';
import { shufflerServices } from './shuffler-services.js';
import { Dispatcher } from './upkeep/dispatcher.js';

/** All of the part that is loaded on first use. */
export function createWorkings(context: ShufflerContext) {
  const receive = receiverOn(context.db);
  const dispatcher = new Dispatcher(context, receive);
  return {
    dispatcher,
    postman: new Postman(context),
    services: {
      ...shufflerServices(context, receive, dispatcher.scrub),
      analyzer: analyzerService(context.db),
      outbox: outboxService(context),
    },
  };
}

export type Workings = ReturnType<typeof createWorkings>;
