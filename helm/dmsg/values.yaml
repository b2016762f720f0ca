# Defaults for CPU nodes: the starter model and the sample catalog. values-l4.yaml is for L4 nodes.

image:
  repository: ""  # required: where you pushed the image. None is published.
  tag: ""  # default: the chart's appVersion, then -cpu or -gpu to suit `device`
  pullPolicy: IfNotPresent
  pullSecrets: []  # names

device: cpu  # cpu, cuda or tensorrt. A pod that cannot load its device does not start.
replicas: 2  # unless autoscaling is on

# A model package, under an s3:// URL or in a folder of a volume. With neither, the starter model.
# A model chosen with PUT /model is kept in the store, and wins over this one.
model:
  url: ""
  claim: ""  # an existing PersistentVolumeClaim
  path: ""  # the folder in that volume

# The catalog store that every replica follows. With neither url nor claim, the sample catalog is served.
store:
  url: ""
  claim: ""  # mounted read-only unless adminToken or seedWithSample is set
  path: ""
  seedWithSample: false  # start an empty store from the sample catalog, to be replaced with PUT /catalog

# Where slates, with their prompts, and events are recorded. With neither url nor claim, nothing is.
events:
  url: ""
  claim: ""
  path: ""

s3:
  endpoint: ""  # for a server other than AWS
  region: ""
  secret: ""  # a Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY

# Each names a key of an existing Secret.
apiKey:  # unset: anyone who can reach the Service may ask for slates
  secret: ""
  key: api-key
adminToken:  # unset: the catalog, the model and experiments cannot be changed over HTTP
  secret: ""
  key: admin-token

corsOrigins: []  # of pages that may call the service, such as https://shop.example
allowedHosts: []  # if any, other names in a Host header are refused; the Service's own are added

deadlineSeconds: 10  # a request not answered by then gets 503
env: {}  # other settings, such as `DMSG_MAX_QUEUE: 64`; see `dmsg serve --help`

# TensorRT engines. Without a claim each new pod builds its own.
engineCache:
  claim: ""

# /tmp holds uploads, and copies of whatever comes from S3. A pod that outgrows it is evicted.
# The pod requests this much ephemeral storage, unless `resources` names another amount.
scratchSize: 10Gi

# The service runs one sampler for each whole core of the CPU limit.
resources:
  requests: {cpu: 2, memory: 2Gi}
  limits: {cpu: 2, memory: 2Gi}

startupSeconds: 300  # to fetch the model and the catalog, and warm up

# The grace period is the sum of these two, deadlineSeconds and 5.
shutdown:
  preStopSeconds: 5  # for the cluster to stop sending new connections
  drainSeconds: 5  # of telling open connections to close, while still answering

rollingUpdate: {maxSurge: 1, maxUnavailable: 0}

disruptionBudget:
  enabled: true
  maxUnavailable: 1

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}

service:
  type: ClusterIP
  port: 80
  annotations: {}

monitoring:
  serviceMonitor: false  # this and `alerts` need the Prometheus Operator
  alerts: false
  dashboard: false  # a ConfigMap for Grafana's dashboard sidecar
  labels: {}  # those by which your Prometheus selects monitors and rules

serviceAccountAnnotations: {}  # for workload identity
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
