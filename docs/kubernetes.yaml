# See deployment.md. The image is built with --build-arg BAKE=xlmr-sentiment.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: whyword
spec:
  selector:
    matchLabels: {app: whyword}
  template:
    metadata:
      labels: {app: whyword}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "3000"}
    spec:
      enableServiceLinks: false # Or Kubernetes sets WHYWORD_PORT to tcp://..., after the Service's name.
      terminationGracePeriodSeconds: 75 # The pause below, the 60 s of WHYWORD_DRAIN_SECONDS, and some to spare.
      containers:
        - name: whyword
          image: registry.example.com/whyword:0.2.0
          ports:
            - {name: http, containerPort: 3000}
            - {name: grpc, containerPort: 50051}
          env:
            - name: WHYWORD_API_KEY
              valueFrom:
                secretKeyRef: {name: whyword, key: api-key}
          resources:
            limits: {cpu: "4", memory: 4Gi} # With the cuda image, add nvidia.com/gpu: 1.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
          lifecycle:
            preStop: # Requests keep arriving until every node has dropped this pod from the Service.
              exec: {command: [sleep, "5"]}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: whyword
spec:
  selector: {app: whyword}
  ports:
    - {name: http, port: 3000}
    - {name: grpc, port: 50051, appProtocol: kubernetes.io/h2c}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: whyword
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: whyword}
  minReplicas: 1
  maxReplicas: 10
  metrics:
    - type: Pods
      pods:
        metric: {name: whyword_queue_seconds}
        target: {type: AverageValue, averageValue: "10"}
