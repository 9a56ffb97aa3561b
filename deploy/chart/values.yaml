# The policy needs the putpatch image that you have built, whole or in parts:
#   image: example.com/putpatch:0.2.0
#   image: {registry: example.com, repository: putpatch, tag: 0.2.0, digest: "sha256:..."}

# Labels for every object of this chart.
commonLabels: {}

# The admission policy, which adds the sidecar to new pods. A pod's putpatch/* annotations overrule these settings.
policy:
  enabled: true
  # v1 or v1beta1. If this is empty, the chart asks the server.
  version: ""
  # Whether each container gets the hook that reads its Go types.
  readTypes: true
  # rewrite, observe or off. If you set this, it overrules the mode in a ConfigMap.
  mode: ""
  # The settings and rules of every sidecar, as in a config file.
  config: {}
  # Built-in rules for known operators: kubefed, rabbitmq, skyhook.
  presets: []
  # Instead of those two: the name of a ConfigMap, in each pod's own namespace, whose key config.yaml the sidecar follows.
  configMap: ""
  # The containers to redirect. None means all but init containers.
  containers: []
  # Secrets with which to pull the image, in each pod's own namespace.
  pullSecrets: []
  # More arguments for `putpatch serve`, such as --log-format=json.
  sidecarArgs: []
  # The sidecar's requests and limits, for cpu and memory. What is left out follows the controller's.
  resources: {}
  # With either of these label selectors, the pods that match both get the sidecar without asking, and no others do.
  namespaceSelector: {}
  podSelector: {}

# These two need the Prometheus operator. With auto, each is installed if the server has its kind.
podMonitor:
  enabled: auto
  # The labels that your Prometheus selects by.
  labels: {}
  # Such as 30s. If this is empty, your Prometheus decides.
  interval: ""
alerts:
  enabled: auto
  labels: {}
  # Where people can read your copy of this repository, such as https://git.example.com/putpatch/blob/main.
  # Each alert then links to its entry in docs/alerts.md. Without it, the alerts have no runbook_url.
  runbookBaseUrl: ""

# A ConfigMap with the dashboard, for a Grafana that loads those.
dashboard:
  enabled: true
  labels:
    grafana_dashboard: "1"
  # Such as grafana_folder.
  annotations: {}
