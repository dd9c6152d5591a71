# One server for each GPU, without Ray. Push the GPU image to your registry and name it below, then:
#   kubectl create secret generic tts-server --from-literal=api-keys=KEY
#   kubectl apply -f deploy/kubernetes.yaml
# For named keys, put their table as JSON into the Secret, and pass it as TTS_KEYS in place of TTS_API_KEYS.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tts-server
spec:
  # A job lives in the pod that took it, so use jobs only with one. For calls, have two or more: an update drains one
  # pod at a time, and the others take the new calls.
  replicas: 1
  serviceName: tts-server
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: tts-server
  template:
    metadata:
      labels:
        app: tts-server
    spec:
      terminationGracePeriodSeconds: 630 # The sleep below, drain_timeout, and time to close the engine.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
      containers:
        - name: tts-server
          image: tts-server:gpu
          args: [serve, --config, configs/gpu-24gb.toml]
          env:
            - name: TTS_API_KEYS
              valueFrom:
                secretKeyRef:
                  name: tts-server
                  key: api-keys
          ports:
            - name: http
              containerPort: 8000
          resources:
            requests:
              cpu: "4"
              memory: 16Gi
            limits:
              memory: 24Gi
              nvidia.com/gpu: 1
          startupProbe: # Half an hour to download, compile and warm up.
            httpGet:
              path: /ready
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 360
          readinessProbe:
            httpGet:
              path: /ready
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 2
          livenessProbe:
            httpGet:
              path: /health
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          lifecycle:
            preStop: # SIGTERM refuses new callers at once, so first let the Service stop sending them.
              exec:
                command: [sleep, "5"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: models
              mountPath: /models
            - name: data
              mountPath: /data
            - name: shared-memory
              mountPath: /dev/shm
      volumes:
        - name: shared-memory
          emptyDir:
            medium: Memory
            sizeLimit: 2Gi
  volumeClaimTemplates:
    - metadata:
        name: models
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 30Gi
    - metadata:
        name: data # Jobs. An hour of a book takes over 200 MB until its job expires.
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 20Gi
---
apiVersion: v1
kind: Service
metadata:
  name: tts-server
spec:
  selector:
    app: tts-server
  ports:
    - name: http
      port: 8000
      targetPort: http
