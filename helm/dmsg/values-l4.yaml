# One NVIDIA L4 for each replica, on GKE. The nodes need driver 580 or later.
# On another cluster, set the selector below to null and add your own.

device: tensorrt

nodeSelector:
  cloud.google.com/gke-accelerator: nvidia-l4
tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

# Sized to fit a node with 4 cores and 16 GB.
resources:
  requests: {cpu: 3, memory: 10Gi}
  limits: {cpu: 3, memory: 10Gi, nvidia.com/gpu: 1}

startupSeconds: 1200  # a pod with an empty engine cache builds its engines first
