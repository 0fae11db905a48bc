apiVersion: v2
name: evenkeel
description: Evenkeel's agent-run and notebook controllers, and its resctrl node agent
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: '>=1.30.0-0'
