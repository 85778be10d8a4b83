# kubectl applies a folder's files in the order of their names, and this one has to be first.
apiVersion: v1
kind: Namespace
metadata:
  name: faulttrace
  labels:
    # The other levels forbid hostPID, hostPath and SYS_ADMIN.
    pod-security.kubernetes.io/enforce: privileged
