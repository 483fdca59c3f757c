# One topology as three replicas of its own binary, with etcd and a bucket and no Gale daemon.
# docs/kubernetes.md says how to make the two secrets that it needs.
apiVersion: v1
kind: Namespace
metadata:
  name: gale
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: edits
  namespace: gale
  labels: &labels
    app.kubernetes.io/name: edits
spec:
  replicas: 3
  # A rolling update waits for new pods to be ready before it ends old ones, and a worker
  # that stands by never is. Workers of two binaries could not share the work anyway.
  strategy:
    type: Recreate
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      # Longer than worker.drain_timeout, which is 45 s.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      # A service named gale-something would add variables that look like Gale's.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: worker
          image: edits:1
          args:
            - aggregate
            - --input=kafka://kafka.kafka.svc:9092/edits
            - --by=page
            - --follow
            - --http=0.0.0.0:8080
            - --http-host=edits,edits.gale,edits.gale.svc,edits.gale.svc.cluster.local
          env:
            - name: GALE_NAME
              value: edits
            - name: GALE_ETCD
              value: https://etcd.etcd.svc:2379
            - name: GALE_BLOBS
              value: s3://my-bucket?region=us-east-1
            - name: GALE_CREDENTIALS
              value: /etc/gale/credentials
            - name: GALE_DIR
              value: /var/lib/gale/worker
            - name: GALE_LISTEN
              value: ":7700"
            - name: GALE_ADVERTISE
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
          # GALE_HTTP_TOKEN, and the bucket's AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
          envFrom:
            - secretRef:
                name: edits
          ports:
            - name: http
              containerPort: 8080
            - name: links
              containerPort: 7700
            - name: routes
              containerPort: 7701
          # The port opens once the worker has reached etcd and its input.
          startupProbe:
            httpGet: &healthz
              path: /healthz
              port: http
            periodSeconds: 2
            failureThreshold: 60
          # A worker that restores or stands by is live, however long that takes, but not ready.
          livenessProbe:
            httpGet: *healthz
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          # The memory covers the default budget for tables, 512 MiB. A limit on CPU would only add stalls.
          resources:
            requests:
              cpu: "1"
              memory: 2Gi
              ephemeral-storage: 4Gi
            limits:
              memory: 2Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: credentials
              mountPath: /etc/gale/credentials
              readOnly: true
            - name: state
              mountPath: /var/lib/gale
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: credentials
          secret:
            secretName: gale-credentials
            defaultMode: 0440
        # Nothing is lost with it: a new pod restores its shards from the bucket.
        - name: state
          emptyDir: {}
        - name: tmp
          emptyDir: {}
---
# Any worker answers for the whole topology.
apiVersion: v1
kind: Service
metadata:
  name: edits
  namespace: gale
spec:
  selector:
    app.kubernetes.io/name: edits
  ports:
    - name: http
      port: 8080
      targetPort: http
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: edits
  namespace: gale
spec:
  maxUnavailable: 1
  # While Kafka or the bucket is down no worker is ready, which must not keep a node from draining.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: edits
---
# Only the workers reach each other's links, and only this namespace reaches the HTTP port.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: edits
  namespace: gale
spec:
  podSelector: &workers
    matchLabels:
      app.kubernetes.io/name: edits
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *workers
      ports:
        - port: links
        - port: routes
    - from:
        - podSelector: {}
      ports:
        - port: http
