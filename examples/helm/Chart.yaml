apiVersion: v2
name: cache
description: A Memcached pool
version: 1.0.0
appVersion: "1.6"
