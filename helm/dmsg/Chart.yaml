apiVersion: v2
name: dmsg
description: "Text prompt in, slate out: a diffusion model served as a low-latency microservice."
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.30.0-0"
