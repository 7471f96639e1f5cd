apiVersion: v2
name: brevi
description: A brevi host, and a pool of workers that grows with its queue
version: 0.1.0
kubeVersion: ">=1.33.0-0"  # the first with user namespaces and procMount on by default
