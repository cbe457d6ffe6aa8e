# For api.slack.com/apps, "Create New App", "From a manifest". docs/slack.md has the other steps.
# Each team makes its own app, since Slack limits how often a distributed one may read threads.
display_information:
  name: OnCall Memory
  description: Remembers what broke, what fixed it and what failed.
features:
  bot_user:
    display_name: oncall
    always_online: true
  slash_commands:
    - command: /oncall
      description: Open an incident and get a diagnosis
      usage_hint: checkout-api returns 503 since the deploy
      should_escape: false
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - commands
      - chat:write
      - channels:history # to read an incident's thread
      - groups:history # the same, in private channels
      - users:read # to sign a change with the person's name
settings:
  socket_mode_enabled: true
  event_subscriptions:
    bot_events:
      - app_mention
  interactivity:
    is_enabled: true
