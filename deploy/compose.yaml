# docker compose -f deploy/compose.yaml up gpu     (or: up cpu)
name: tts-server

x-server: &server
  ports:
    - 127.0.0.1:8000:8000 # Set TTS_API_KEYS before you take 127.0.0.1 away.
  environment: # Taken from your shell, if it has them.
    - TTS_API_KEYS
    - TTS_KEYS
    - TTS_ENGINE_API_KEY
    - HF_TOKEN
  volumes:
    - models:/models
    - data:/data
  init: true
  restart: unless-stopped
  stop_grace_period: 620s # drain_timeout, and time to close the engine. A server without callers stops at once.

services:
  gpu:
    <<: *server
    profiles: [gpu]
    image: tts-server:gpu
    build:
      context: ..
      dockerfile: deploy/Dockerfile.gpu
    command: [serve, --config, configs/gpu-24gb.toml]
    shm_size: 2gb # vLLM's processes talk through shared memory.
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  cpu:
    <<: *server
    profiles: [cpu]
    image: tts-server:cpu
    build:
      context: ..
      dockerfile: deploy/Dockerfile.cpu
    command: [serve, --config, configs/cpu.toml]

volumes:
  models:
  data:
