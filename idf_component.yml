version: "0.1.0"
description: "A network stack with no heap: HTTP, TLS, SSH, MQTT, factory protocols and storage"
license: MIT
dependencies:
  idf: ">=5.3"
files:
  exclude:
    - "app/**/*"
    - "build/**/*"
    - "firmware/**/*"
    - "tests/**/*"
    - "tools/**/*"
