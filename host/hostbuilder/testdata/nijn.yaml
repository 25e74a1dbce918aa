hostname: rabbit.internal
password_file: secrets/rabbit-password
prefix: Shop

exchanges:
  audit: fanout

queues:
  greeter:
    concurrency: 2
  audit-trail:
    bindings:
      - exchange: audit
