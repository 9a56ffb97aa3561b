# Scrapes every pod in its namespace that has the sidecar's port. Add the labels that your Prometheus selects by.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: putpatch
spec:
  selector: {}
  podMetricsEndpoints:
    - port: putpatch-admin
      path: /metrics
