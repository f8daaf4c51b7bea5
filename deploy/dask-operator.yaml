# A cluster for the Dask Kubernetes operator. Set both images to the one built from deploy/Dockerfile.
# The operator speaks only tcp://, so the image's TLS is switched off here, and any pod that can reach
# the scheduler can run code on the cluster. Use a namespace whose network policy admits no others.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: texseg
spec:
  scheduler:
    spec:
      containers:
        - name: scheduler
          image: registry.example.org/texseg:0.1.0
          args: [dask, scheduler, --host, 0.0.0.0]
          env:
            - { name: DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION, value: "False" }
            - { name: DASK_DISTRIBUTED__COMM__TLS__CA_FILE, value: "None" }
          ports:
            - { name: tcp-comm, containerPort: 8786 }
            - { name: http-dashboard, containerPort: 8787 }
          readinessProbe:
            httpGet: { path: /health, port: http-dashboard }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 2Gi }
    service:
      type: ClusterIP
      selector: { dask.org/cluster-name: texseg, dask.org/component: scheduler }
      ports:
        - { name: tcp-comm, port: 8786, targetPort: tcp-comm }
        - { name: http-dashboard, port: 8787, targetPort: http-dashboard }
  worker:
    replicas: 0 # --workers sets it
    spec:
      containers:
        - name: worker
          image: registry.example.org/texseg:0.1.0
          args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads=1, --memory-limit=2GiB]
          env:
            - { name: DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION, value: "False" }
            - { name: DASK_DISTRIBUTED__COMM__TLS__CA_FILE, value: "None" }
          envFrom:
            - secretRef: { name: texseg-environment, optional: true } # the AWS_ variables
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 2Gi }
