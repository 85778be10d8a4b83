apiVersion: v1
kind: ConfigMap
metadata:
  name: faulttraced
  namespace: faulttrace
data:
  # After a change: kubectl -n faulttrace rollout restart daemonset faulttraced
  faulttraced.conf: |
    [watch]
    all = true
    pin = /sys/fs/bpf/faulttraced
    ; Every rollout kills whatever has not ended by itself. An OOM kill is another kind.
    ignore = killed

    [store]
    path = /var/lib/faulttrace
    max_size = 256m

    [metrics]
    listen = 0.0.0.0:9465

    [kubernetes]
    events = true
    node_root = /proc/1/root
