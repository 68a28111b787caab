webhooks:
  - {url: 'http://127.0.0.1:0', credential: alerts, events: [freeze.set]}
