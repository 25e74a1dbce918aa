# A development broker: docker compose up -d --wait
# Then export NIJN_URL=amqp://127.0.0.1:5672/
# Management pages: http://127.0.0.1:15672
services:
  rabbitmq:
    image: rabbitmq:4-management
    # RabbitMQ files its data under the host name, so keep that stable.
    hostname: rabbitmq
    # Loopback only: the image lets the default guest account in from anywhere.
    ports:
      - "127.0.0.1:5672:5672"
      - "127.0.0.1:15672:15672"
    healthcheck:
      # As root, an early check would create a cookie the broker cannot read.
      test: [CMD, gosu, rabbitmq, rabbitmq-diagnostics, -q, check_port_listener, "5672"]
      interval: 5s
      timeout: 10s
      retries: 12
      start_period: 20s
