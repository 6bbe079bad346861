version: v2
modules:
  - path: proto
lint:
  use:
    - BASIC
  ignore:
    - proto/antri
