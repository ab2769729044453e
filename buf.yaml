version: v2
modules:
  - path: api
lint:
  use:
    - STANDARD
    - COMMENT_MESSAGE
    - COMMENT_RPC
    - COMMENT_SERVICE
  except:
    - SERVICE_SUFFIX # People type these names: ferry.v1.Broker/Publish.
breaking:
  use:
    - FILE
