# What format 1 stored on a sandbox after a rollback. The key guards nothing.
---
apiVersion: v1
binaryData:
  history.json.gz: H4sIAAAAAAAA/8zRzaoUMRAF4L2PUeueIam/VPIcrkZcpJOKNjrT0t3o4jLvLoiIiHrv4MZtcQrOx3mCsW7XekCJE3xe9uXYobx5gtvaHQp8WbcPvp0CTPBpXT/+uMAEbb2N5R0U2PzWffN++h6mEGRoHt6cPOYQMhvPOlRr4BnHt9/rdTmgQMIoLoidZ2qtDqRQ2WozjOop9eYdOWWECfajbod3KIAB9RTxhPI65EJS2M5R+QITjOW27O//mBJTQmOTC9ynX5Hxv0eK6QuQObBpJsLfIR9acnQc7MEro0frswzRKOqUcB6h0c9IVGQfsRpTml3bIHeteaYmLZm23GIdnfnvSAlnteeMEs+BolBSs382PjLkM93jGQ1fUF5EKSTO+QL3t/dXXwMAAP//B+gTRoMDAAA=
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: poolsync
  name: poolsync-history
  namespace: poolsync
---
apiVersion: v1
data:
  state.json: |-
    {
     "format": 1,
     "mode": "direct",
     "source": "4488bd875b7a39ac",
     "applied": {
      "commit": "2624ef1a8437be6cf3ee6a9b3c5c786c9c1afd44",
      "digest": "5aa2aa3c1b04c8aaf0c1e1ed",
      "time": "2026-12-25T09:35:49Z"
     },
     "rollout": {
      "pools": {
       "master": {
        "target": "rendered-master-2cc943fec48c6e534380b1678ac50ddd",
        "commit": "2624ef1a8437be6cf3ee6a9b3c5c786c9c1afd44",
        "clearedAt": "2026-12-25T09:35:44.920248225Z",
        "ours": true,
        "round": 1,
        "completed": "2026-12-25T09:35:46.7833343Z"
       },
       "worker": {
        "target": "rendered-worker-fd2f4e0ea42e18db5f56156e372bf0c3",
        "commit": "2624ef1a8437be6cf3ee6a9b3c5c786c9c1afd44",
        "clearedAt": "2026-12-25T09:35:49.573375446Z",
        "ours": true,
        "good": "rendered-worker-3005f69fece3e19009484b6f66a04b2f",
        "nodeTime": 1000000000,
        "round": 3,
        "started": "2026-12-25T09:35:50.680555644Z",
        "halt": {
         "node": "worker-1",
         "cause": "is degraded (the daemon stand-in was told to fail this update)",
         "at": "2026-12-25T09:35:51.164248768Z",
         "rolledBack": true
        }
       }
      }
     }
    }
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: poolsync
  name: poolsync-state
  namespace: poolsync
---
apiVersion: v1
data:
  data: H4sIAAAAAAAA/7yRMa/bMAyE9/4MAtkUxUmbRVvRuUCnLkUGWqZjNRJpSErawPB/L2gHafCWtz1PgkifvruboJecsILbG5D2N/lawP2aoA+RwEENiewdUwQDMTC97IGbAMfwk3IJwuAgoR8Ckxfuw/masQZhKyNxGUJfbZDdbQ8GLoE7cPB93f62bIOBRBU7rKiyEVuKRU/va2ZZQP9IvlCG2QBj0otjs13vtupBB2Ukr5qrmJ7CmUNd4Ce4PX18tkfbLD9UyXgmnWocazBeuBLXha7INXt9TMGdKZRvlDeHpsXO0l9MYyTrJW2aryqXpCNwXw6NgRHrAA52VP3OD1n4bpUK5tOsn3nmP4rEh48PqOGHSHxTBTJLXTQWx8pT7uxVRnjbY4jXrKBZYmzRX14a+F/JI/l5nk/zp38BAAD//4I3vyBzAgAA
  parts: MQ==
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: poolsync
    poolsync.io/declarations: 5aa2aa3c1b04c8aaf0c1e1ed
  name: poolsync-declarations-5aa2aa3c1b04c8aaf0c1e1ed-0
  namespace: poolsync
type: Opaque
---
apiVersion: v1
data:
  data: WjZGQlY3NVM1T09DUUlHUk9SWUoyTElJT0FQT1dOS0hGSTZUWlpLNkxCNUhUVFRXNVc2Uw==
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: poolsync
  name: poolsync-digest-key
  namespace: poolsync
type: Opaque
