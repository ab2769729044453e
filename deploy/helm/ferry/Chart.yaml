apiVersion: v2
name: ferry
description: A replicated message broker for gRPC, RabbitMQ and RocketMQ clients
type: application
version: 0.1.0
# The sleep before a pod stops needs 1.30, since the image has no shell.
kubeVersion: ">=1.30.0-0"
