# A suite as a Kubernetes indexed Job, one shard a pod.
#
# NOT RUN ON A CLUSTER: only its command and variables are tested, outside one.
#
# Supply an image that has gorun on its PATH and the suite in /suite, and an empty
# ReadWriteMany claim called gorun-results. When the Job has ended, from a pod that
# mounts the claim:
#
#   gorun merge --junit /results/junit.xml /results/shard-*.json
apiVersion: batch/v1
kind: Job
metadata:
  name: gorun-test
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  # A shard with a failed test is not retried, and does not stop the others.
  backoffLimitPerIndex: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: gorun
          image: example.invalid/your-suite:latest
          workingDir: /suite
          command: ["gorun", "test", "--shard", "auto", "--backend", "all", "--require-gpu", "--json", "/results/shard-$(JOB_COMPLETION_INDEX).json"]
          env:
            - name: JOB_COMPLETION_INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: GORUN_SHARDS # the same as completions
              value: "3"
            - name: NVIDIA_DRIVER_CAPABILITIES # Vulkan needs graphics
              value: compute,utility,graphics
          resources:
            limits:
              nvidia.com/gpu: 1
          volumeMounts:
            - name: results
              mountPath: /results
      volumes:
        - name: results
          persistentVolumeClaim:
            claimName: gorun-results
