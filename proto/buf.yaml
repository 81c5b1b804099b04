version: v2
modules:
  - path: .
lint:
  use: [STANDARD]
  # Calls that fetch a report return CostReport itself.
  except: [RPC_REQUEST_RESPONSE_UNIQUE, RPC_RESPONSE_STANDARD_NAME]
  ignore: [grpc]
  ignore_only:
    PACKAGE_VERSION_SUFFIX: [costd/internal, costd/paddle]
breaking:
  use: [FILE]
  # Not part of the API.
  ignore: [costd/internal, costd/paddle]
