replicas: 1
megabytes: 64
