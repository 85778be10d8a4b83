# docs/kubernetes.md says what each privilege is for.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: faulttraced
  namespace: faulttrace
  labels:
    app.kubernetes.io/name: faulttraced
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: faulttraced
  # One daemon at a time holds a node's pins and store, so the old pod ends before the new one
  # starts. The pinned hooks keep the crashes in between.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 10%
  minReadySeconds: 10
  template:
    metadata:
      labels:
        app.kubernetes.io/name: faulttraced
    spec:
      serviceAccountName: faulttraced
      hostPID: true
      # A node that is short of memory is where programs crash.
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      enableServiceLinks: false
      # The daemon takes up to 20 s to finish its queue, and then delivers what it can.
      terminationGracePeriodSeconds: 60
      containers:
        - name: faulttraced
          image: localhost/faulttrace:0.1.0
          imagePullPolicy: IfNotPresent
          env:
            - name: FAULTTRACE_HOST
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: metrics
              containerPort: 9465
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, SETUID, SETGID, KILL, SYS_NICE]
            seccompProfile:
              type: RuntimeDefault
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
            # No limit on CPU: a throttled daemon would be too late for a short-lived process.
            limits:
              memory: 2Gi
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 5
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/faulttrace, readOnly: true}
            - {name: store, mountPath: /var/lib/faulttrace}
            - {name: pins, mountPath: /sys/fs/bpf}
            - {name: cache, mountPath: /var/cache}
      volumes:
        - name: config
          configMap:
            name: faulttraced
        - name: store
          hostPath: {path: /var/lib/faulttrace, type: DirectoryOrCreate}
        - name: pins
          hostPath: {path: /sys/fs/bpf, type: Directory}
        # Only for [analysis] debuginfod.
        - name: cache
          emptyDir: {}
