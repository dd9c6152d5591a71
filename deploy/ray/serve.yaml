# tts-server on a running Ray cluster: serve run deploy/ray/serve.yaml
proxy_location: EveryNode
http_options:
  host: 127.0.0.1 # Set TTS_API_KEYS on every node before you make this 0.0.0.0.
  port: 8000
controller_options:
  runtime_env:
    env_vars:
      # The proxies inherit this. It bounds what they buffer, and replicas refuse to work without it.
      RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH: tts_server.cluster.proxy_middleware
applications:
  - name: tts
    import_path: tts_server.cluster:build
    # Any settings. A config file must lie at the same path on every node.
    args:
      engine: vllm
      queue_timeout: 2
    deployments:
      - name: speech
        num_replicas: 2 # One for each GPU.
