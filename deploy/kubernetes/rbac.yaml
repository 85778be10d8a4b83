# All that the daemon may do in the cluster: write Events. It reads no pod and no secret.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: faulttraced
  namespace: faulttrace
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: faulttraced
rules:
  # An Event is made by create, and its count is raised by patch.
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
# An Event is in its pod's namespace, which may be any.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: faulttraced
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: faulttraced
subjects:
  - kind: ServiceAccount
    name: faulttraced
    namespace: faulttrace
