apiVersion: v2
name: wick
description: Profiles every process on every node, with whole stacks and no change to the programs.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
