# See deployment.md. The image is built with --build-arg BAKE=xlmr-sentiment.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: xlmr-sentiment
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "3000"}
spec:
  # With no explainer, KServe sends :explain to the predictor too.
  predictor:
    minReplicas: 1 # A start takes too long to scale from zero.
    maxReplicas: 10
    timeout: 65 # The 60 s of WHYWORD_TIMEOUT, and some to spare.
    enableServiceLinks: false # Or a Service named whyword sets WHYWORD_PORT to tcp://...
    containers:
      - name: kserve-container
        image: registry.example.com/whyword:0.2.0
        ports:
          - {containerPort: 3000, protocol: TCP} # Knative takes one port, so gRPC is not reachable.
        env:
          - name: WHYWORD_API_KEY
            valueFrom:
              secretKeyRef: {name: whyword, key: api-key}
        resources:
          requests: {cpu: "4", memory: 4Gi}
          limits: {cpu: "4", memory: 4Gi} # With the cuda image, add nvidia.com/gpu: 1.
        readinessProbe:
          httpGet: {path: /readyz, port: 3000}
          timeoutSeconds: 5
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
