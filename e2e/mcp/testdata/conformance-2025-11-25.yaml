server:
  # Remit does not advertise subscriptions: an update would reach a client without being judged or recorded.
  - resources-subscribe
  - resources-unsubscribe
  # Not scored. The fixture ends its stream with no event id to resume from, so Remit answers that the outcome is unknown.
  - server-sse-polling
