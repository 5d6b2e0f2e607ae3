replicas: 2
megabytes: 256
