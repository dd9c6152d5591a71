# tts-server on KubeRay 1.5 or later, a worker pod for each GPU.
# Push the GPU image to your registry and name it below, then:
#   kubectl create secret generic tts-server --from-literal=api-keys=KEY
#   kubectl apply -f deploy/ray/kuberay.yaml
# Clients use the Service tts-server-serve-svc, port 8000.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: tts-server
spec:
  rayClusterDeletionDelaySeconds: 620 # After an update, the old cluster keeps its calls for drain_timeout.
  serveConfigV2: |
    proxy_location: EveryNode
    http_options:
      host: 0.0.0.0
      port: 8000
    controller_options:
      runtime_env:
        env_vars:
          RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH: tts_server.cluster.proxy_middleware
    applications:
      - name: tts
        import_path: tts_server.cluster:build
        args:
          config: /app/configs/gpu-24gb.toml
        deployments:
          - name: speech
            autoscaling_config:
              min_replicas: 2
              max_replicas: 8
              # Open sockets and requests for each replica. docs/sizing.md says how to find yours.
              target_ongoing_requests: 16
              upscale_delay_s: 10
              downscale_delay_s: 900
  rayClusterConfig:
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # No replica runs here.
        num-gpus: "0"
      template:
        spec:
          enableServiceLinks: false
          securityContext: &pod-security
            runAsNonRoot: true
            fsGroup: 10001
          containers:
            - name: head
              image: &image tts-server:gpu
              env: &variables
                - name: RAY_USAGE_STATS_ENABLED
                  value: "0"
                - name: TTS_API_KEYS
                  valueFrom:
                    secretKeyRef:
                      name: tts-server
                      key: api-keys
              ports:
                - name: gcs-server
                  containerPort: 6379
                - name: dashboard
                  containerPort: 8265
                - name: serve
                  containerPort: 8000
              resources:
                limits:
                  cpu: "2"
                  memory: 8Gi
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            enableServiceLinks: false
            securityContext: *pod-security
            tolerations:
              - key: nvidia.com/gpu
                operator: Exists
            containers:
              - name: worker
                image: *image
                env: *variables
                ports:
                  - name: serve
                    containerPort: 8000
                resources:
                  limits:
                    cpu: "6"
                    memory: 28Gi
                    nvidia.com/gpu: 1
                volumeMounts:
                  - name: models
                    mountPath: /models
                  - name: shared-memory
                    mountPath: /dev/shm
            volumes:
              - name: models # Each new pod downloads the model. A ReadWriteMany claim here saves that.
                emptyDir: {}
              - name: shared-memory # For Ray's object store, which takes 30% of the pod's memory, and for vLLM.
                emptyDir:
                  medium: Memory
                  sizeLimit: 12Gi
