import { receiverOn } from './analyzer/receive.js';
import { analyzerService } from './analyzer/service.js';
import type { ShufflerContext } from './context.js';
import { OutboxSender } from './outbox/sender.js';
import { outboxService } from './outbox/service.js';
import { shufflerServices } from './shuffler-services.js';
import { Dispatcher } from './upkeep/dispatcher.js';

/** All of the part that is loaded on first use. */
export function assemble(context: ShufflerContext) {
  const receive = receiverOn(context.db);
  const dispatcher = new Dispatcher(context, receive);
  return {
    dispatcher,
    outboxSender: new OutboxSender(context),
    services: {
      ...shufflerServices(context, receive, dispatcher.scrub),
      analyzer: analyzerService(context.db),
      outbox: outboxService(context),
    },
  };
}
