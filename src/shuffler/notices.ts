export const notices = {
  /** A topic's settings have changed. */
  topics: 'report-topics',
  outboxFilled: 'report-outbox',
  outboxSent: 'report-outbox-sent',
};
