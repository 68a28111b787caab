# The Slack app that shows Remit's approvals. docs/slack.md has the steps.
display_information:
  name: Remit approvals
  description: Asks you before an AI agent does something risky.
features:
  bot_user:
    display_name: remit
oauth_config:
  scopes:
    # Approvals need only chat:write. With the others, `remit doctor` checks the channels and the approvers' IDs.
    bot: ["chat:write", "channels:read", "groups:read", "users:read"]
settings:
  # Socket Mode needs no public address. For the signed webhook, set it to false and give request_url.
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
    # request_url: https://remit.example/slack/interactions
