# The scenarios for OAuth clients that Remit is known not to pass.
client:
  # It expects one fixed address as the client's id. Remit's document is at its own public address, which must be https.
  - auth/basic-cimd
  # Remit does not ask for more scopes when a server wants them. An operator lists them under oauth_scopes.
  - auth/scope-step-up
  # Remit does not follow a server to another authorization server until the root key has bound that one.
  - auth/authorization-server-migration
